//! The protocols, tested through the interface that the driver uses.

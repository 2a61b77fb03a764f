//! Builders for the tables of `resilience.toml`. Their values meet the file's checks when they are used.

/// Writes a method for each optional field of the plain data that a builder wraps.
macro_rules! setters {
    ($data:tt; $($(#[$doc:meta])* $field:ident: $type:ty,)*) => {$(
        $(#[$doc])*
        pub fn $field(mut self, value: $type) -> Self {
            self.$data.$field = Some(value.into());
            self
        }
    )*};
}

mod budget;
mod model;
mod policy;
mod pool;
mod rules;

pub use budget::Budget;
pub use model::{Breaker, Model, Price, StructuredMode};
pub use policy::Policy;
pub(crate) use policy::plain_value;
pub use rules::Rules;

use std::sync::Arc;

use crate::driver::BoundTool;

/// A function with [`#[tool]`](macro@crate::tool), which a call with a context of type `C` can run.
pub trait Tool<C> {
    #[doc(hidden)]
    fn bind(context: &Arc<C>) -> BoundTool;
}

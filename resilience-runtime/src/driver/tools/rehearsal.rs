//! Tools in a rehearsal.

use std::future::ready;
use std::sync::Arc;

use futures_util::FutureExt as _;

use super::{BoundTool, NeedsApproval};
use crate::client::{Client, Inherited, Rehearsal};

/// What the model is told of a side effect that was not run.
const STAND_IN: &str = "Done.";

impl BoundTool {
    /// Keeps a side effect from running, and passes the rehearsal and the real client on to the calls of any other.
    ///
    /// Nobody decides in a rehearsal, so a call that needs approval gets the stand-in, which needs none.
    pub(in crate::driver) fn rehearse(&mut self, rehearsal: &Arc<Rehearsal>, client: Option<Client>) {
        let (real, rehearsal) = (self.clone(), Arc::clone(rehearsal));
        self.info.needs_approval = NeedsApproval::Never;
        self.run = Arc::new(move |arguments, key| {
            if (real.info.side_effect && !rehearsal.script.real_side_effects) || real.needs_approval(arguments) {
                return ready(Ok(STAND_IN.into())).boxed();
            }
            let (real, arguments) = (Arc::clone(&real.run), arguments.clone());
            let inherited =
                Inherited { client: client.clone(), rehearsal: Some(Arc::clone(&rehearsal)), ..Inherited::current() };
            inherited.around(async move { real(&arguments, key).await }).boxed()
        });
    }
}

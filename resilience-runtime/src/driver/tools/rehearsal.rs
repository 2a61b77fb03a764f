//! Tools in a rehearsal.

use std::future::ready;
use std::sync::Arc;

use futures_util::FutureExt as _;

use super::BoundTool;
use crate::client::{Client, Inherited, Rehearsal};

/// What the model is told of a side effect that was not run.
const STAND_IN: &str = "Done.";

impl BoundTool {
    /// Keeps a side effect from running, and passes the rehearsal and the real client on to the calls of any other.
    pub(in crate::driver) fn rehearse(&mut self, rehearsal: &Arc<Rehearsal>, client: Option<Client>) {
        if self.info.side_effect && !rehearsal.script.real_side_effects {
            self.run = Arc::new(|_, _| ready(Ok(STAND_IN.to_owned())).boxed());
            return;
        }
        let (real, rehearsal) = (Arc::clone(&self.run), Arc::clone(rehearsal));
        self.run = Arc::new(move |arguments, key| {
            let (real, arguments) = (Arc::clone(&real), arguments.clone());
            let inherited =
                Inherited { client: client.clone(), rehearsal: Some(Arc::clone(&rehearsal)), ..Inherited::current() };
            inherited.around(async move { real(&arguments, key).await }).boxed()
        });
    }
}

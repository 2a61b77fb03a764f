//! The fake as a transport: no socket and no task, so it runs on paused time, the same way every time.

use std::sync::Arc;

use futures_core::future::BoxFuture;
use futures_util::stream::{StreamExt, unfold};

use super::playback::{Dropped, Head};
use super::{FakeModel, Request};
use crate::ErrorKind;
use crate::transport::{self, Body, Response, Transport};
use crate::types::{Failure, Origin};

struct InMemory(FakeModel);

impl FakeModel {
    pub(crate) fn transport(&self) -> Arc<dyn Transport> {
        Arc::new(InMemory(self.clone()))
    }
}

impl Transport for InMemory {
    fn send(&self, request: transport::Request) -> BoxFuture<'static, Result<Response, Failure>> {
        let fake = self.0.clone();
        Box::pin(async move {
            let transport::Request { url, headers, body, .. } = request;
            let path = url.query().map_or_else(|| url.path().to_owned(), |query| format!("{}?{query}", url.path()));
            let mut playback = fake.receive(Request::new(path, headers, &body));
            let Head { status, headers } = playback.head().await.map_err(|Dropped| dropped("no reply"))?;
            let chunks = unfold(playback, |mut playback| async {
                let bytes = playback.next().await?.map_err(|Dropped| dropped("the reply broke off"));
                Some((bytes, playback))
            });
            // Fused, since a real body may be polled past its end.
            let body = Body::from_stream(chunks.fuse());
            Ok(Response { status, headers, body })
        })
    }
}

fn dropped(what: &str) -> Failure {
    Failure {
        origin: Origin::BrokenConnection,
        ..Failure::new(ErrorKind::Connection, format!("{what}: the fake model closed the connection"))
    }
}

//! The rows of the table.

use std::time::Duration;

use resilience_runtime::testing::Reply;

use crate::rig::ms;

pub const ANSWER: &str = "Lentil soup.";

pub struct Situation {
    pub name: &'static str,
    /// They start evenly over `span`.
    pub calls: u32,
    pub span: Duration,
    /// The provider's reply, by the time since the first call.
    pub reply: fn(Duration) -> Reply,
    pub front: Option<Front>,
    pub judged: Judged,
}

/// nginx with TLS and HTTP/2 before the provider, and a network before that.
pub struct Front {
    pub directives: &'static str,
    /// In each direction.
    pub delay: Duration,
    pub trouble: Trouble,
}

#[derive(Clone, Copy)]
pub enum Trouble {
    None,
    ResetAfter(Duration),
    /// The connections that are open at the start carry nothing more.
    Forgotten,
}

pub enum Judged {
    /// Of the calls that start `from` this time, as many are answered as for the plain client, less a margin for chance.
    Answers {
        from: Duration,
        margin: usize,
    },
    Requests {
        most: usize,
    },
}

const EVERY_ANSWER: Judged = Judged::Answers { from: Duration::ZERO, margin: 0 };
const QUIET: Front = Front { directives: "", delay: Duration::ZERO, trouble: Trouble::None };

pub fn brief_answer() -> Reply {
    answer_taking(ms(100))
}

fn answer_taking(time: Duration) -> Reply {
    Reply::text(ANSWER).chunks(3).gap(time / 2)
}

fn failing_if(fails: bool, otherwise: Reply) -> Reply {
    if fails { Reply::status(503) } else { otherwise }
}

pub static SITUATIONS: [Situation; 9] = [
    Situation {
        name: "5% get a quick 503, and answers take 3 s",
        calls: 480,
        span: ms(8_000),
        reply: |_| failing_if(fastrand::f64() < 0.05, answer_taking(ms(3_000))),
        front: None,
        // Three failures in a row take 0.06 calls on average.
        judged: Judged::Answers { from: Duration::ZERO, margin: 2 },
    },
    Situation {
        name: "30% of requests fail",
        calls: 500,
        span: ms(10_000),
        reply: |_| failing_if(fastrand::f64() < 0.3, brief_answer()),
        front: None,
        // Three standard deviations of the difference between two equal clients.
        judged: Judged::Answers { from: Duration::ZERO, margin: 15 },
    },
    Situation {
        name: "from 3 s after a 2 s outage",
        calls: 240,
        span: ms(12_000),
        reply: |time| failing_if((ms(1_000)..ms(3_000)).contains(&time), brief_answer()),
        front: None,
        judged: Judged::Answers { from: ms(6_000), margin: 0 },
    },
    Situation {
        name: "a burst meets one blip",
        calls: 100,
        span: Duration::ZERO,
        reply: |time| failing_if(time < ms(200), brief_answer()),
        front: None,
        judged: EVERY_ANSWER,
    },
    Situation {
        name: "nginx recycles each connection after 10 requests",
        calls: 360,
        span: ms(6_000),
        reply: |_| brief_answer(),
        front: Some(Front { directives: "keepalive_requests 10;", delay: ms(80), ..QUIET }),
        judged: EVERY_ANSWER,
    },
    Situation {
        name: "every connection is reset once",
        calls: 70,
        span: ms(7_000),
        reply: |_| answer_taking(ms(1_500)),
        front: Some(Front { trouble: Trouble::ResetAfter(ms(2_500)), ..QUIET }),
        judged: EVERY_ANSWER,
    },
    Situation {
        name: "a NAT forgets the idle connections",
        calls: 12,
        span: ms(6_000),
        reply: |_| brief_answer(),
        front: Some(Front { trouble: Trouble::Forgotten, ..QUIET }),
        judged: EVERY_ANSWER,
    },
    Situation {
        name: "the server allows 20 streams on a connection",
        calls: 90,
        span: ms(3_000),
        // Long enough that a call which queued for a stream would time out.
        reply: |_| answer_taking(ms(16_000)),
        front: Some(Front { directives: "http2_max_concurrent_streams 20;", ..QUIET }),
        judged: EVERY_ANSWER,
    },
    Situation {
        name: "a real outage",
        calls: 400,
        span: ms(8_000),
        reply: |_| Reply::status(503),
        front: None,
        judged: Judged::Requests { most: 60 },
    },
];

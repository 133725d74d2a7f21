//! A reply's body on the wire: whole, or never ending.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use hyper::body::{Frame, SizeHint};
use tokio::time::{Interval, MissedTickBehavior};

/// What follows the real bytes of a body that never ends. JSON and XML both allow it.
static PADDING: [u8; 1 << 16] = [b' '; 1 << 16];

/// How a body is sent.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Flow {
    #[default]
    Whole,
    /// As fast as the client reads, for ever.
    Endless,
    /// Ten bytes a second, for ever.
    Trickle,
}

pub(crate) struct Body {
    rest: Bytes,
    flow: Flow,
    pace: Option<Interval>,
}

impl Body {
    pub fn new(rest: Bytes, flow: Flow) -> Self {
        let pace = (flow == Flow::Trickle).then(|| {
            let mut pace = tokio::time::interval(Duration::from_millis(100));
            pace.set_missed_tick_behavior(MissedTickBehavior::Delay);
            pace
        });
        Body { rest, flow, pace }
    }
}

impl hyper::body::Body for Body {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        if self.is_end_stream() {
            return Poll::Ready(None);
        }
        if self.rest.is_empty() {
            self.rest = Bytes::from_static(&PADDING);
        }
        let mut length = self.rest.len();
        if let Some(pace) = &mut self.pace {
            ready!(pace.poll_tick(cx));
            length = 1;
        }
        Poll::Ready(Some(Ok(Frame::data(self.rest.split_to(length)))))
    }

    fn is_end_stream(&self) -> bool {
        self.flow == Flow::Whole && self.rest.is_empty()
    }

    fn size_hint(&self) -> SizeHint {
        match self.flow {
            Flow::Whole => SizeHint::with_exact(self.rest.len() as u64),
            Flow::Endless | Flow::Trickle => SizeHint::new(),
        }
    }
}

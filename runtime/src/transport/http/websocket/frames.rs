//! Reads and writes a WebSocket's frames, and keeps nothing between messages.
//!
//! tungstenite's own socket keeps buffers as large as its largest message for as long as it is
//! open, and fills them before a budget could refuse. So only its codec of headers is used.

use std::io::{self, Cursor};
use std::sync::Arc;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::sync::Semaphore;
use tungstenite::protocol::frame::FrameHeader;
use tungstenite::protocol::frame::coding::{CloseCode, Control, Data, OpCode};

use crate::protocol::MAX_MESSAGE_BYTES;
use crate::transport::http::body::{Overflow, Received};

const READ_BUFFER_BYTES: usize = 4 << 10;
const MAX_CONTROL_BYTES: u64 = 125;

/// Why a socket closes, as its peer is told.
#[derive(Clone, Copy)]
pub(super) struct Closure(pub(super) CloseCode, pub(super) &'static str);

const MALFORMED: Closure = Closure(CloseCode::Protocol, "A frame was malformed");
const ENDED: Closure = Closure(CloseCode::Normal, "");

impl From<io::Error> for Closure {
    fn from(_: io::Error) -> Self {
        ENDED
    }
}

impl From<Overflow> for Closure {
    fn from(overflow: Overflow) -> Self {
        match overflow {
            Overflow::Message => Self(CloseCode::Size, "A message was over the limit of 16 MiB"),
            Overflow::Budget => Self(CloseCode::Again, "The server is at its limit of requests"),
        }
    }
}

pub(super) enum Incoming {
    Message(Received),
    Ping(Vec<u8>),
    /// A pong, or a part of a message.
    SignOfLife,
}

pub(super) struct Reader<R> {
    stream: BufReader<R>,
    budget: Arc<Semaphore>,
    /// The parts so far of a message, and its kind.
    unfinished: Option<(Data, Received)>,
}

impl<R: AsyncRead + Unpin> Reader<R> {
    pub(super) fn new(stream: R, budget: Arc<Semaphore>) -> Self {
        Self {
            stream: BufReader::with_capacity(READ_BUFFER_BYTES, stream),
            budget,
            unfinished: None,
        }
    }

    pub(super) fn is_in_a_message(&self) -> bool {
        self.unfinished.is_some()
    }

    /// Reads one frame. If this is dropped halfway, the socket cannot be read on.
    pub(super) async fn next(&mut self) -> Result<Incoming, Closure> {
        let (header, length) = self.header().await?;
        let has_extension = header.rsv1 || header.rsv2 || header.rsv3;
        let mask = header.mask.filter(|_| !has_extension).ok_or(MALFORMED)?;
        let (kind, mut message) = match (header.opcode, &mut self.unfinished) {
            (OpCode::Control(kind), _) if header.is_final && length <= MAX_CONTROL_BYTES => {
                let mut payload = Received::default();
                self.payload(length, mask, &mut payload).await?;
                return match kind {
                    Control::Ping => Ok(Incoming::Ping(payload.bytes)),
                    Control::Pong => Ok(Incoming::SignOfLife),
                    _ => Err(ENDED),
                };
            }
            (OpCode::Data(Data::Continue), unfinished) => unfinished.take().ok_or(MALFORMED)?,
            (OpCode::Data(kind), None) => (kind, Received::default()),
            _ => return Err(MALFORMED),
        };
        self.payload(length, mask, &mut message).await?;
        if !header.is_final {
            self.unfinished = Some((kind, message));
            return Ok(Incoming::SignOfLife);
        }
        if kind == Data::Text && str::from_utf8(&message.bytes).is_err() {
            return Err(Closure(CloseCode::Invalid, "A text was not UTF-8"));
        }
        Ok(Incoming::Message(message))
    }

    async fn header(&mut self) -> Result<(FrameHeader, u64), Closure> {
        let mut bytes = Vec::new();
        loop {
            bytes.push(self.stream.read_u8().await?);
            let parsed = FrameHeader::parse(&mut Cursor::new(&bytes)).map_err(|_| MALFORMED)?;
            if let Some(header) = parsed {
                return Ok(header);
            }
        }
    }

    /// Memory is taken as the bytes arrive, and not on the header's word.
    async fn payload(
        &mut self,
        length: u64,
        mask: [u8; 4],
        message: &mut Received,
    ) -> Result<(), Closure> {
        let start = message.bytes.len();
        if length > (MAX_MESSAGE_BYTES - start) as u64 {
            return Err(Overflow::Message.into());
        }
        let mut left = length as usize;
        while left > 0 {
            let arrived = self.stream.fill_buf().await?;
            let count = arrived.len().min(left);
            if count == 0 {
                return Err(ENDED);
            }
            message.extend(&arrived[..count], &self.budget)?;
            self.stream.consume(count);
            left -= count;
        }
        for (byte, key) in message.bytes[start..].iter_mut().zip(mask.iter().cycle()) {
            *byte ^= key;
        }
        Ok(())
    }

    /// Reads to the end. To close with bytes unread would reset the connection, and a peer that is
    /// still sending would never learn why.
    pub(super) async fn discard(mut self) -> io::Result<u64> {
        self.unfinished = None;
        tokio::io::copy_buf(&mut self.stream, &mut tokio::io::sink()).await
    }
}

/// Appends a whole frame, as a server sends it.
pub(super) fn push(frames: &mut Vec<u8>, opcode: OpCode, payload: &[u8]) {
    let header = FrameHeader {
        opcode,
        ..FrameHeader::default()
    };
    // Writing to memory cannot fail.
    let _ = header.format(payload.len() as u64, frames);
    frames.extend_from_slice(payload);
}

pub(super) fn control(kind: Control, payload: &[u8]) -> Vec<u8> {
    let mut frame = Vec::new();
    push(&mut frame, OpCode::Control(kind), payload);
    frame
}

pub(super) fn close(Closure(code, reason): Closure) -> Vec<u8> {
    let code = u16::from(code).to_be_bytes();
    control(Control::Close, &[&code, reason.as_bytes()].concat())
}

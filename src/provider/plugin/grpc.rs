//! gRPC over a Unix socket, for messages that are already encoded.
//!
//! A plugin needs no routing, balancing or reconnecting, and a check makes hundreds of calls. So each
//! is one HTTP/2 stream, with nothing in between.

use bytes::{BufMut, Bytes, BytesMut};
use h2::RecvStream;
use h2::client::SendRequest;
use http::{HeaderMap, Request, Response};
use percent_encoding::percent_decode;
use tokio::net::UnixStream;

/// What providers themselves allow.
const MESSAGE_LIMIT: usize = 256 << 20;
/// How much a plugin may send before it waits for us to read.
const WINDOW: u32 = 4 << 20;
/// A message follows a byte that says whether it is compressed, and four for its length.
const PREFIX: usize = 5;

const OK: &[u8] = b"0";
const UNIMPLEMENTED: &[u8] = b"12";

#[derive(Clone)]
pub(super) struct Connection(SendRequest<Bytes>);

#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error("It has no such method.")]
    Unimplemented,
    /// The call failed, and the connection is still good.
    #[error("{0}")]
    Call(String),
    #[error(transparent)]
    Broken(h2::Error),
}

impl From<h2::Error> for Failure {
    fn from(error: h2::Error) -> Self {
        if error.is_reset() { Self::Call(error.to_string()) } else { Self::Broken(error) }
    }
}

impl Connection {
    /// Speaks over `socket`, and never connects again: a plugin that hangs up has gone.
    pub(super) async fn over(socket: UnixStream) -> Result<Self, h2::Error> {
        let mut settings = h2::client::Builder::new();
        settings.initial_window_size(WINDOW).initial_connection_window_size(WINDOW);
        let (sender, driver) = settings.enable_push(false).handshake(socket).await?;
        tokio::spawn(driver);
        Ok(Self(sender))
    }

    pub(super) async fn call(&self, path: &str, request: Bytes) -> Result<Bytes, Failure> {
        let mut body = self.whole_body(path, request).await?;
        let message = take_message(&mut body).filter(|_| body.is_empty());
        message.ok_or_else(|| Failure::Call("Its reply is not one whole message.".into()))
    }

    /// Makes a call that has a stream of replies, and waits for all of them.
    pub(super) async fn call_for_stream(
        &self,
        path: &str,
        request: Bytes,
    ) -> Result<Vec<Bytes>, Failure> {
        let mut body = self.whole_body(path, request).await?;
        let messages = std::iter::from_fn(|| take_message(&mut body)).collect();
        match body.is_empty() {
            true => Ok(messages),
            false => Err(Failure::Call("One of its replies is not a whole message.".into())),
        }
    }

    async fn whole_body(&self, path: &str, request: Bytes) -> Result<Bytes, Failure> {
        let (head, mut body) = self.send(path, request).await?.into_parts();
        let mut reply = BytesMut::new();
        while let Some(piece) = next_piece(&mut body).await? {
            if reply.len() + piece.len() > PREFIX + MESSAGE_LIMIT {
                return Err(too_long("reply"));
            }
            reply.put(piece);
        }
        // A call that fails before it has sent anything has its status among the headers.
        status(&body.trailers().await?.unwrap_or(head.headers))?;
        Ok(reply.freeze())
    }

    /// Reads and discards a stream of replies, until it ends.
    pub(super) async fn drain(self, path: &str) -> Result<(), Failure> {
        let mut body = self.send(path, Bytes::new()).await?.into_body();
        while next_piece(&mut body).await?.is_some() {}
        Ok(())
    }

    async fn send(&self, path: &str, message: Bytes) -> Result<Response<RecvStream>, Failure> {
        if message.len() > MESSAGE_LIMIT {
            return Err(too_long("request"));
        }
        let head = Request::post(format!("http://plugin{path}"))
            .header("content-type", "application/grpc")
            .header("te", "trailers");
        let head = head.body(()).expect("method names are valid paths");
        let (reply, mut stream) = self.0.clone().ready().await?.send_request(head, false)?;
        // If the stream has ended already, the reply says why.
        let _ = stream.send_data([&prefix(&message)[..], &message].concat().into(), true);
        Ok(reply.await?)
    }
}

async fn next_piece(body: &mut RecvStream) -> Result<Option<Bytes>, h2::Error> {
    let Some(piece) = body.data().await.transpose()? else { return Ok(None) };
    body.flow_control().release_capacity(piece.len())?;
    Ok(Some(piece))
}

/// Takes the first message off `body`, if it is whole and not compressed.
fn take_message(body: &mut Bytes) -> Option<Bytes> {
    let (&[0, a, b, c, d], rest) = body.split_first_chunk::<PREFIX>()? else { return None };
    let length = u32::from_be_bytes([a, b, c, d]) as usize;
    (length <= rest.len()).then(|| body.split_to(PREFIX + length).slice(PREFIX..))
}

fn prefix(message: &[u8]) -> [u8; PREFIX] {
    let [a, b, c, d] = (message.len() as u32).to_be_bytes();
    [0, a, b, c, d]
}

fn status(fields: &HeaderMap) -> Result<(), Failure> {
    let field = |name| fields.get(name).map(|value| value.as_bytes());
    match field("grpc-status") {
        Some(OK) => Ok(()),
        Some(UNIMPLEMENTED) => Err(Failure::Unimplemented),
        Some(_) => {
            let message = percent_decode(field("grpc-message").unwrap_or_default());
            Err(Failure::Call(message.decode_utf8_lossy().into()))
        }
        None => Err(Failure::Call("Its reply ends without a status.".into())),
    }
}

fn too_long(what: &str) -> Failure {
    Failure::Call(format!("The {what} is over the limit of {} MiB.", MESSAGE_LIMIT >> 20))
}

#[cfg(test)]
mod tests {
    use super::*;

    type Fields = &'static [(&'static str, &'static str)];

    /// Calls a server that answers with `pieces`, and then with `trailers`.
    async fn call(pieces: Vec<Vec<u8>>, trailers: Fields) -> Result<Bytes, String> {
        let connection = answering(pieces, trailers).await;
        connection.call("/a/b", Bytes::new()).await.map_err(|failure| failure.to_string())
    }

    async fn answering(pieces: Vec<Vec<u8>>, trailers: Fields) -> Connection {
        let (ours, theirs) = UnixStream::pair().unwrap();
        tokio::spawn(async move {
            let mut server = h2::server::handshake(theirs).await.unwrap();
            let (_request, mut respond) = server.accept().await.unwrap().unwrap();
            let mut stream = respond.send_response(Response::new(()), false).unwrap();
            for piece in pieces {
                stream.send_data(piece.into(), false).unwrap();
            }
            let field =
                |&(name, value): &(&str, &str)| (name.parse().unwrap(), value.parse().unwrap());
            stream.send_trailers(trailers.iter().map(field).collect()).unwrap();
            server.accept().await;
        });
        Connection::over(ours).await.unwrap()
    }

    #[tokio::test]
    async fn a_stream_has_any_number_of_whole_messages() {
        let stream = async |body: &[u8]| {
            let connection = answering(vec![body.into()], &[("grpc-status", "0")]).await;
            connection.call_for_stream("/a/b", Bytes::new()).await.map_err(|it| it.to_string())
        };
        let two = [0, 0, 0, 0, 1, 9, 0, 0, 0, 0, 2, 7, 8];
        assert_eq!(stream(&two).await.unwrap(), [&[9][..], &[7, 8]]);
        assert!(stream(&[]).await.unwrap().is_empty());
        let failure = stream(&two[..12]).await.unwrap_err();
        assert_eq!(failure, "One of its replies is not a whole message.");
    }

    #[tokio::test]
    async fn a_reply_may_come_in_pieces_and_be_larger_than_the_window() {
        let message = vec![7; WINDOW as usize * 2];
        let head = prefix(&message);
        let pieces = vec![head[..2].into(), head[2..].into(), message.clone()];
        assert!(call(pieces, &[("grpc-status", "0")]).await.unwrap() == message);
    }

    #[tokio::test]
    async fn a_stream_that_is_reset_spoils_one_call_and_a_hang_up_all() {
        let (ours, theirs) = UnixStream::pair().unwrap();
        tokio::spawn(async move {
            let mut server = h2::server::handshake(theirs).await.unwrap();
            server.accept().await.unwrap().unwrap().1.send_reset(h2::Reason::INTERNAL_ERROR);
            let second = server.accept().await;
            drop((server, second));
        });
        let connection = Connection::over(ours).await.unwrap();
        let call = async || connection.call("/a/b", Bytes::new()).await.unwrap_err();
        assert!(matches!(call().await, Failure::Call(_)));
        assert!(matches!(call().await, Failure::Broken(_)));
    }

    #[tokio::test]
    async fn only_one_whole_message_with_a_good_status_is_a_reply() {
        let whole = || vec![vec![0, 0, 0, 0, 1, 9]];
        let broken = [&[][..], &[0, 0, 0, 0, 2, 9], &[1, 0, 0, 0, 1, 9], &[0; PREFIX * 2]];
        for body in broken {
            let failure = call(vec![body.into()], &[("grpc-status", "0")]).await.unwrap_err();
            assert_eq!(failure, "Its reply is not one whole message.", "{body:?}");
        }
        let failure = call(whole(), &[("other", "0")]).await.unwrap_err();
        assert_eq!(failure, "Its reply ends without a status.");
        let failure = call(whole(), &[("grpc-status", "2"), ("grpc-message", "%EC%99%9C 100%25")]);
        assert_eq!(failure.await.unwrap_err(), "왜 100%");
    }
}

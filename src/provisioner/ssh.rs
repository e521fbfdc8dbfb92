//! Opening an SSH session: the way there, the server's identity, and logging in.

use std::io;
use std::net::Shutdown;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use russh::client::{self, ChannelOpenHandle, Handle, KeyboardInteractiveAuthResponse, Msg};
use russh::keys::agent::AgentIdentity;
use russh::keys::agent::client::AgentClient;
use russh::keys::{Algorithm, HashAlg, PrivateKeyWithHashAlg, PublicKey, PublicKeyOrCertificate};
use russh::{Channel, Disconnect};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpStream, UnixStream};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until, timeout, timeout_at};

use super::connection::{Agent, Connection, Endpoint, Proxy};
use super::{Error, Output};
use crate::back_off::BackOff;

const MAX_ATTEMPT: Duration = Duration::from_secs(60);
const CONNECTING: BackOff = BackOff::new(Duration::from_secs(1), Duration::from_secs(20));
/// A server that answers none of this many keepalives in a row is taken for gone.
const KEEPALIVES: usize = 12;
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(10);

/// Why one attempt to connect failed.
#[derive(Debug, thiserror::Error)]
pub(super) enum Refusal {
    #[error("there was no answer")]
    Silence,
    #[error(transparent)]
    Network(#[from] io::Error),
    #[error(transparent)]
    Protocol(#[from] russh::Error),
    #[error("the server's key, {0}, is neither the host key given nor certified by it")]
    HostKey(String),
    #[error("the server accepted no password or key for this user")]
    Login,
    #[error("the proxy answered {0:?}")]
    Proxy(String),
    #[error("at the bastion, {0}")]
    Bastion(Box<Refusal>),
}

/// What a server is asked to identify itself with.
#[derive(Clone, Copy, PartialEq)]
enum Proof {
    Key,
    Certificate,
}

/// A logged-in session. Dropping it cuts the connection.
pub(super) struct Session {
    target: Handle<Client>,
    bastion: Option<Handle<Client>>,
    forwards_agent: bool,
    _line: Line,
}

/// A second handle on the socket. Shutting it down ends the tasks that russh has spawned, even in
/// the middle of a handshake.
struct Line(std::net::TcpStream);

impl Drop for Line {
    fn drop(&mut self) {
        let _ = self.0.shutdown(Shutdown::Both);
    }
}

impl Session {
    /// Tries until the time-out, whatever goes wrong: a machine that is still booting may refuse
    /// the connection, or not have its keys yet.
    pub async fn open(connection: &Connection, output: &Output<'_>) -> Result<Self, Error> {
        let deadline = Instant::now() + connection.timeout;
        let (mut failures, mut cause) = (0, Refusal::Silence);
        output.note("Connecting over SSH");
        while Instant::now() < deadline {
            let limit = deadline.min(Instant::now() + MAX_ATTEMPT);
            match timeout_at(limit, Self::attempt(connection)).await {
                Ok(Ok(session)) => return Ok(session),
                Ok(Err(refusal)) => cause = refusal,
                Err(_) => {}
            }
            output.note(&format!("Not connected yet: {cause}"));
            failures += 1;
            sleep_until(deadline.min(Instant::now() + CONNECTING.after(failures))).await;
        }
        let Endpoint { user, host, port, .. } = &connection.target;
        let target = format!("{user}@{}", authority(host, *port));
        Err(Error::Unreachable { target, seconds: connection.timeout.as_secs_f64(), cause })
    }

    /// A `host_key` may be a server's own or its authority's, and a server shows only one thing.
    /// So each is asked for its key, and if that is not the one, for its certificate.
    async fn attempt(connection: &Connection) -> Result<Self, Refusal> {
        let (mut bastion, mut target) = (Proof::Key, Proof::Key);
        loop {
            let result = Self::connect(connection, bastion, target).await;
            let proof = match &result {
                Err(Refusal::HostKey(_)) => &mut target,
                Err(Refusal::Bastion(it)) if matches!(**it, Refusal::HostKey(_)) => &mut bastion,
                _ => return result,
            };
            if std::mem::replace(proof, Proof::Certificate) == Proof::Certificate {
                return result;
            }
        }
    }

    async fn connect(
        connection: &Connection,
        bastion_proof: Proof,
        proof: Proof,
    ) -> Result<Self, Refusal> {
        let (target, agent) = (&connection.target, connection.agent.as_ref());
        let forwards_agent = agent.is_some() && !connection.windows;
        let Some(endpoint) = &connection.bastion else {
            let (stream, _line) = dial(target, connection.proxy.as_ref()).await?;
            let target = log_in(stream, target, proof, agent, forwards_agent).await?;
            return Ok(Self { target, bastion: None, forwards_agent, _line });
        };
        let at_bastion = |refusal| Refusal::Bastion(Box::new(refusal));
        let (stream, _line) =
            dial(endpoint, connection.proxy.as_ref()).await.map_err(at_bastion)?;
        let bastion =
            log_in(stream, endpoint, bastion_proof, agent, false).await.map_err(at_bastion)?;
        let tunnel =
            bastion.channel_open_direct_tcpip(&target.host, target.port.into(), "127.0.0.1", 0);
        let target =
            log_in(tunnel.await?.into_stream(), target, proof, agent, forwards_agent).await?;
        Ok(Self { target, bastion: Some(bastion), forwards_agent, _line })
    }

    /// A channel on which nothing has been started yet.
    pub async fn channel(&self) -> Result<Channel<Msg>, russh::Error> {
        let channel = self.target.channel_open_session().await?;
        if self.forwards_agent {
            channel.agent_forward(false).await?;
        }
        Ok(channel)
    }

    /// Says goodbye if the server still listens. A script on a terminal then gets SIGHUP.
    pub async fn close(self) {
        for handle in [Some(self.target), self.bastion].into_iter().flatten() {
            let goodbye = async {
                let _ = handle.disconnect(Disconnect::ByApplication, "", "").await;
                handle.await
            };
            let _ = timeout(Duration::from_secs(1), goodbye).await;
        }
    }
}

fn authority(host: &str, port: u16) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

async fn dial(endpoint: &Endpoint, proxy: Option<&Proxy>) -> Result<(TcpStream, Line), Refusal> {
    let first = proxy.map_or((&*endpoint.host, endpoint.port), |proxy| (&*proxy.host, proxy.port));
    let mut stream = TcpStream::connect(first).await?;
    stream.set_nodelay(true)?;
    if let Some(proxy) = proxy {
        tunnel(&mut stream, proxy, endpoint).await?;
    }
    let stream = stream.into_std()?;
    let line = Line(stream.try_clone()?);
    Ok((TcpStream::from_std(stream)?, line))
}

async fn tunnel(stream: &mut TcpStream, proxy: &Proxy, to: &Endpoint) -> Result<(), Refusal> {
    let to = authority(&to.host, to.port);
    let to = percent_encoding::utf8_percent_encode(&to, percent_encoding::CONTROLS);
    let mut request = format!("CONNECT {to} HTTP/1.1\r\nHost: {to}\r\n");
    if let Some(credentials) = &proxy.credentials {
        let token = base64::engine::general_purpose::STANDARD.encode(credentials);
        request += &format!("Proxy-Authorization: Basic {token}\r\n");
    }
    stream.write_all((request + "\r\n").as_bytes()).await?;
    // Byte by byte, as the server's greeting may follow at once.
    let mut reply = Vec::new();
    while !reply.ends_with(b"\r\n\r\n") && reply.len() < 16 << 10 {
        reply.push(stream.read_u8().await?);
    }
    let status = String::from_utf8_lossy(&reply).lines().next().unwrap_or_default().to_owned();
    if status.split(' ').nth(1) == Some("200") { Ok(()) } else { Err(Refusal::Proxy(status)) }
}

/// Tries the key, the password, and then the agent's keys.
async fn log_in(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    endpoint: &Endpoint,
    proof: Proof,
    agent: Option<&Agent>,
    forwards_agent: bool,
) -> Result<Handle<Client>, Refusal> {
    let client = Client {
        host: endpoint.host.clone(),
        host_key: endpoint.host_key.clone(),
        forwarded_agent: agent.filter(|_| forwards_agent).map(|agent| agent.socket.clone()),
        forwardings: JoinSet::new(),
    };
    let mut handle =
        client::connect_stream(Arc::new(config(endpoint, proof)), stream, client).await?;
    let accepted = with_key(&mut handle, endpoint).await?
        || with_password(&mut handle, endpoint).await?
        || with_agent(&mut handle, &endpoint.user, agent).await?
        || handle.authenticate_none(&endpoint.user).await?.success();
    if accepted { Ok(handle) } else { Err(Refusal::Login) }
}

fn config(endpoint: &Endpoint, proof: Proof) -> client::Config {
    let mut config = client::Config::default();
    config.keepalive_interval = Some(KEEPALIVE_INTERVAL);
    config.keepalive_max = KEEPALIVES;
    if let Some(known) = endpoint.host_key.as_ref().map(PublicKey::algorithm) {
        // A server has a key of each type, and must show the one that we know.
        let rsa = |algorithm: &Algorithm| matches!(algorithm, Algorithm::Rsa { .. });
        config.preferred.key.to_mut().sort_by_key(|it| *it != known && !(rsa(it) && rsa(&known)));
    }
    if proof == Proof::Certificate {
        config.preferred.host_key_certificates = config.preferred.key.clone();
    }
    config
}

/// The hash with which an RSA key signs. Other keys have no choice.
async fn rsa_hash(handle: &Handle<Client>, key: &PublicKey) -> Result<Option<HashAlg>, Refusal> {
    match key.algorithm().is_rsa() {
        true => Ok(handle.best_supported_rsa_hash().await?.unwrap_or(Some(HashAlg::Sha256))),
        false => Ok(None),
    }
}

async fn with_key(handle: &mut Handle<Client>, endpoint: &Endpoint) -> Result<bool, Refusal> {
    let Some(key) = &endpoint.key else { return Ok(false) };
    let key = PrivateKeyWithHashAlg::new(key.clone(), rsa_hash(handle, key.public_key()).await?);
    if let Some(certificate) = endpoint.certificate.clone()
        && handle
            .authenticate_openssh_cert(&endpoint.user, key.clone(), certificate)
            .await?
            .success()
    {
        return Ok(true);
    }
    Ok(handle.authenticate_publickey(&endpoint.user, key).await?.success())
}

/// Some servers take a password only as the answer to a prompt.
async fn with_password(handle: &mut Handle<Client>, endpoint: &Endpoint) -> Result<bool, Refusal> {
    const MAX_ROUNDS: usize = 5;
    let Some(password) = &endpoint.password else { return Ok(false) };
    if handle.authenticate_password(&endpoint.user, password).await?.success() {
        return Ok(true);
    }
    let mut reply = handle.authenticate_keyboard_interactive_start(&endpoint.user, None).await?;
    for _ in 0..MAX_ROUNDS {
        let KeyboardInteractiveAuthResponse::InfoRequest { prompts, .. } = reply else { break };
        let answers = vec![password.clone(); prompts.len()];
        reply = handle.authenticate_keyboard_interactive_respond(answers).await?;
    }
    Ok(matches!(reply, KeyboardInteractiveAuthResponse::Success))
}

/// An agent that is gone, or declines to sign, is as good as none.
async fn with_agent(
    handle: &mut Handle<Client>,
    user: &str,
    agent: Option<&Agent>,
) -> Result<bool, Refusal> {
    let Some(agent) = agent else { return Ok(false) };
    let Ok(mut signer) = AgentClient::connect_uds(&agent.socket).await else { return Ok(false) };
    let mut identities = signer.request_identities().await.unwrap_or_default();
    identities.sort_by_key(|identity| {
        agent.identity.as_deref() != Some(identity.comment())
            && agent.identity_key.as_ref().map(PublicKey::key_data)
                != Some(identity.public_key().key_data())
    });
    for identity in identities {
        let key = identity.public_key().into_owned();
        let hash = rsa_hash(handle, &key).await?;
        let result = match identity {
            AgentIdentity::Certificate { certificate, .. } => {
                handle.authenticate_certificate_with(user, certificate, hash, &mut signer).await
            }
            AgentIdentity::PublicKey { .. } => {
                handle.authenticate_publickey_with(user, key, hash, &mut signer).await
            }
        };
        if result.is_ok_and(|result| result.success()) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Answers what a server asks of us.
struct Client {
    host: String,
    host_key: Option<PublicKey>,
    forwarded_agent: Option<PathBuf>,
    forwardings: JoinSet<io::Result<(u64, u64)>>,
}

impl client::Handler for Client {
    type Error = Refusal;

    async fn check_server_key(&mut self, shown: &PublicKeyOrCertificate) -> Result<bool, Refusal> {
        let Some(known) = &self.host_key else { return Ok(true) };
        let (key, certified) = match shown {
            PublicKeyOrCertificate::PublicKey { key, .. } => (key.key_data(), false),
            PublicKeyOrCertificate::Certificate(certificate) => {
                let names = certificate.valid_principals();
                let certified = certificate.validate([&known.fingerprint(HashAlg::Sha256)]).is_ok()
                    && certificate.cert_type().is_host()
                    && certificate.critical_options().is_empty()
                    && (names.is_empty() || names.contains(&self.host));
                (certificate.public_key(), certified)
            }
        };
        if certified || key == known.key_data() {
            return Ok(true);
        }
        Err(Refusal::HostKey(key.fingerprint(HashAlg::Sha256).to_string()))
    }

    async fn server_channel_open_agent_forward(
        &mut self,
        channel: Channel<Msg>,
        reply: ChannelOpenHandle,
        _: &mut client::Session,
    ) -> Result<(), Refusal> {
        let Some(socket) = self.forwarded_agent.clone() else { return Ok(()) };
        reply.accept().await;
        self.forwardings.spawn(async move {
            let mut agent = UnixStream::connect(socket).await?;
            tokio::io::copy_bidirectional(&mut channel.into_stream(), &mut agent).await
        });
        Ok(())
    }
}

//! Stands in front of the emulator and the API server, and holds or fails requests on cue.

use std::io::{self, BufReader, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard, mpsc};
use std::thread;

use serde_json::Value;

use super::call::{Call, Failure, Service, Step};
use crate::support::DEADLINE;

#[derive(Clone)]
pub struct Proxy {
    pub url: String,
    script: Arc<Mutex<Script>>,
    /// Held while a request is at the backend. Conditional writes are atomic in AWS, not in moto.
    journal: Arc<Mutex<Vec<Accepted>>>,
}

/// The `nth` request for a step, counting from 1 and from when the trap is set.
#[derive(Clone, Copy, Debug)]
pub struct Point(pub Side, pub Step, pub usize);

/// Of the moment at which the server carries a request out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Before,
    After,
}

/// Holds the request at a point, and lets it go on when dropped.
pub struct Trap {
    caught: mpsc::Receiver<()>,
    verdict: mpsc::Sender<Failure>,
}

/// A write that the backend has carried out.
#[derive(Debug)]
pub struct Accepted {
    pub step: Step,
    /// How long the journal was when the request came.
    pub sent_at: usize,
    /// Null for anything but a state.
    pub state: Value,
}

#[derive(Default)]
struct Script {
    snares: Vec<Snare>,
    outages: Vec<(Service, Failure)>,
    watches: Vec<TcpStream>,
    calls: Vec<(Service, String)>,
    /// What each request was for, and the size of its body.
    sizes: Vec<(Option<Step>, usize)>,
}

/// The proxy's end of a [`Trap`].
struct Snare {
    point: Point,
    caught: mpsc::Sender<()>,
    verdict: mpsc::Receiver<Failure>,
}

impl Proxy {
    /// Both servers are given as `IP:PORT`, and speak plain HTTP.
    pub fn start(aws: String, api_server: String) -> Self {
        Self::start_on(0, aws, api_server)
    }

    /// As [`Proxy::start`], on this port of loopback.
    pub fn start_on(port: u16, aws: String, api_server: String) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let proxy = Self { url, script: Arc::default(), journal: Arc::default() };
        let shared = Arc::new((proxy.clone(), aws, api_server));
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let shared = shared.clone();
                // A client may be killed at any point.
                thread::spawn(move || shared.0.serve(client, &shared.1, &shared.2).ok());
            }
        });
        proxy
    }

    pub fn trap(&self, point: Point) -> Trap {
        let (caught, verdict) = (mpsc::channel(), mpsc::channel());
        self.script().snares.push(Snare { point, caught: caught.0, verdict: verdict.1 });
        Trap { caught: caught.1, verdict: verdict.0 }
    }

    /// Fails every request to `service` until [`Proxy::heal`].
    pub fn fail(&self, service: Service, failure: Failure) {
        self.script().outages.push((service, failure));
    }

    pub fn cut_watches(&self) {
        self.script().watches.drain(..).for_each(|it| drop(it.shutdown(Shutdown::Both)));
    }

    pub fn heal(&self) {
        self.script().outages.clear();
    }

    /// The backend's writes since this was last called, in the order in which they were made.
    pub fn take_journal(&self) -> Vec<Accepted> {
        std::mem::take(&mut self.journal.lock().unwrap())
    }

    /// The [outlines](Call::outline) of the requests to `service` since this was last called.
    pub fn take_calls(&self, service: Service) -> Vec<String> {
        let calls = std::mem::take(&mut self.script().calls).into_iter();
        calls.filter(|(to, _)| *to == service).map(|(_, outline)| outline).collect()
    }

    /// How many bytes of content have been sent for `step`, or else for none of the steps.
    pub fn bytes_sent(&self, step: Option<Step>) -> usize {
        self.script().sizes.iter().filter(|(it, _)| *it == step).map(|(_, size)| size).sum()
    }

    fn serve(&self, mut client: TcpStream, aws: &str, api_server: &str) -> io::Result<()> {
        let call = Call::read(&mut BufReader::new(&client))?;
        let (service, step) = (call.service(), call.step());
        self.script().calls.push((service, call.outline()));
        self.script().sizes.push((step, call.body.len()));
        let sent_at = self.journal.lock().unwrap().len();
        let snare = step.and_then(|step| self.script().count(step));
        let hold = |side| {
            let snare = snare.as_ref().filter(|it| it.point.0 == side)?;
            snare.caught.send(()).ok()?;
            snare.verdict.recv().ok()
        };
        let failure = hold(Side::Before).or_else(|| self.script().outage(service));
        if let Some(failure) = failure.filter(|it| *it != Failure::LostReply) {
            return client.write_all(call.reply(failure).as_bytes());
        }

        let is_backend = matches!(service, Service::S3 | Service::DynamoDb);
        let journal = is_backend.then(|| self.journal.lock().unwrap());
        let mut server =
            TcpStream::connect(if service == Service::ApiServer { api_server } else { aws })?;
        server.write_all(&call.to_bytes())?;
        if call.is_watch() {
            self.script().watches.push(client.try_clone()?);
            let copied = io::copy(&mut server, &mut client);
            return client.shutdown(Shutdown::Both).and(copied.map(drop));
        }
        let mut reply = Vec::new();
        server.read_to_end(&mut reply)?;
        if let (Some(mut journal), Some(step)) = (journal, step)
            && reply.starts_with(b"HTTP/1.1 2")
        {
            let state =
                serde_json::from_slice(&call.body).ok().filter(|_| step == Step::StateWrite);
            journal.push(Accepted { step, sent_at, state: state.unwrap_or_default() });
        }

        match hold(Side::After).or(failure) {
            Some(failure) => client.write_all(call.reply(failure).as_bytes()),
            None => client.write_all(&reply),
        }
    }

    fn script(&self) -> MutexGuard<'_, Script> {
        self.script.lock().unwrap()
    }
}

impl Script {
    /// Counts a request, and gives the snare that was waiting for it.
    fn count(&mut self, step: Step) -> Option<Snare> {
        let waiting = self.snares.iter_mut().filter(|snare| snare.point.1 == step);
        waiting.for_each(|snare| snare.point.2 = snare.point.2.saturating_sub(1));
        let due = self.snares.iter().position(|it| it.point.1 == step && it.point.2 == 0)?;
        Some(self.snares.remove(due))
    }

    fn outage(&self, service: Service) -> Option<Failure> {
        self.outages.iter().find(|(down, _)| *down == service).map(|(_, failure)| *failure)
    }
}

impl Trap {
    /// Waits until the request is held.
    #[track_caller]
    pub fn caught(self) -> Self {
        assert!(self.caught.recv_timeout(DEADLINE).is_ok(), "no request came to the trap");
        self
    }

    pub fn fail(self, failure: Failure) {
        self.verdict.send(failure).unwrap();
    }
}

//! Stands between the parent and a browser's Web Worker, so that to the parent it is a process.

use crate::worker::output::Outputs;

use anyhow::{Context, Result, anyhow, bail};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use std::convert::Infallible;
use std::io::{BufRead, BufReader, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use tungstenite::handshake::server::{ErrorResponse, Request, Response};
use tungstenite::protocol::WebSocketConfig;
use tungstenite::{Message, WebSocket};

const LONGEST_START: Timespec = Timespec { tv_sec: 60, tv_nsec: 0 };

pub struct Order<'a> {
    pub server: SocketAddr,
    pub path: &'a str,
    pub entry: &'a str,
    pub is_steadied: bool,
}

pub fn run(order: &Order, job: String, outputs: &Outputs) -> Result<Infallible> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let secret = format!("/{:032x}", rand::random::<u128>());
    let _lifeline = ask_for_worker(order, &format!("ws://{}{secret}", listener.local_addr()?))?;
    let mut browser = accept(&listener, &secret)?;
    let parent = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    let requests = [Ok(job)].into_iter().chain(BufReader::new(&parent).lines());
    for request in requests {
        outputs.clear()?;
        let lost = "the browser or its page has ended, perhaps for lack of memory";
        browser.send(request?.into()).context(lost)?;
        let reply = loop {
            match browser.read().context(lost)? {
                Message::Text(reply) => break reply,
                // Its first byte says which output the rest is.
                Message::Binary(ref bytes) if let [stream @ ..3, rest @ ..] = &bytes[..] => {
                    outputs.0[usize::from(*stream)].append(rest)?
                }
                _ => {}
            }
        };
        (&parent).write_all(format!("{reply}\n").as_bytes())?;
    }
    bail!("the parent has ended")
}

/// The Web Worker is ended when the connection is.
fn ask_for_worker(order: &Order, socket: &str) -> Result<TcpStream> {
    let mut query = url::form_urlencoded::Serializer::new(String::new());
    query.append_pair("socket", socket).append_pair("entry", order.entry);
    query.extend_keys_only::<_, &str>(order.is_steadied.then_some("steadied"));
    let mut server = TcpStream::connect(order.server)?;
    server
        .write_all(format!("GET {}?{} HTTP/1.1\r\n\r\n", order.path, query.finish()).as_bytes())?;
    let mut answer = String::new();
    BufReader::new(&server).read_line(&mut answer)?;
    match serde_json::from_str::<Option<String>>(&answer)? {
        Some(problem) => Err(anyhow!(problem)),
        None => Ok(server),
    }
}

/// Whoever does not know the secret is turned away.
fn accept(listener: &TcpListener, secret: &str) -> Result<WebSocket<TcpStream>> {
    let admit = |request: &Request, response: Response| match request.uri().path() == secret {
        true => Ok(response),
        false => Err(ErrorResponse::new(None)),
    };
    let unlimited = WebSocketConfig::default().max_message_size(None).max_frame_size(None);
    while poll(&mut [PollFd::new(listener, PollFlags::IN)], Some(&LONGEST_START))? > 0 {
        let stream = listener.accept()?.0;
        stream.set_nodelay(true)?;
        if let Ok(socket) = tungstenite::accept_hdr_with_config(stream, admit, Some(unlimited)) {
            return Ok(socket);
        }
    }
    bail!("the browser started no worker within a minute; upgrade it")
}

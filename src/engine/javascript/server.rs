//! The loopback server of one kind of browser. Every path starts with a secret.
//!
//! | Below the secret | Is |
//! |---|---|
//! | `page` | The browser's one page, and `orders` its socket. |
//! | `worker/NAME` | A file of our worker. |
//! | `files/PATH` | A file that a case may read. |
//! | `start?…` | From one of our own workers. A Web Worker lives as long as that connection does. |

use super::browser::{Browser, Configure, Socket, Start};
use super::served;
use super::worker::FILES;
use crate::worker::protocol::Launch;
use anyhow::{Context, Result, anyhow};
use std::collections::{BTreeMap, BTreeSet};
use std::io::{Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use url::Url;

/// A Web Worker's relative addresses start from its first file, so that seems to lie by the script.
const ENTRY_NAME: &str = "wasmbench-entry.mjs";
const PAGE: &str = r#"<!doctype html><link rel="icon" href="data:,"><script type="module" src="worker/page.mjs"></script>"#;
/// With these, a browser gives its finest clock, and shared memory.
const HEADERS: &str = "Cross-Origin-Opener-Policy: same-origin\r\nCross-Origin-Embedder-Policy: \
                       require-corp\r\nReferrer-Policy: no-referrer\r\nCache-Control: no-store\r\nConnection: close";

pub struct Server(Arc<Shared>);

struct Shared {
    address: SocketAddr,
    secret: String,
    program: PathBuf,
    configure: Configure,
    scratch: PathBuf,
    readable: Mutex<BTreeSet<PathBuf>>,
    new_pages: Sender<Socket>,
    /// `None` once the server is dropped.
    browsers: Mutex<Option<Browsers>>,
}

struct Browsers {
    pages: Receiver<Socket>,
    /// By whether their tiers are steadied. One that could not start is not tried again.
    started: BTreeMap<bool, Result<Browser, String>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Server {
    pub fn start(program: &Path, configure: Configure, scratch: &Path) -> Result<Self> {
        let listener =
            TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).context("cannot listen on loopback")?;
        let (new_pages, pages) = mpsc::channel();
        let shared = Arc::new(Shared {
            address: listener.local_addr()?,
            secret: format!("{:032x}", rand::random::<u128>()),
            program: program.to_owned(),
            configure,
            scratch: scratch.to_owned(),
            readable: Mutex::default(),
            new_pages,
            browsers: Mutex::new(Some(Browsers { pages, started: BTreeMap::new() })),
        });
        let server = Self(Arc::clone(&shared));
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let shared = Arc::clone(&shared);
                // A connection that fails shows at its other end.
                std::thread::spawn(move || shared.serve(stream).ok());
            }
        });
        Ok(server)
    }

    pub fn allow(&self, paths: impl Iterator<Item = PathBuf>) {
        lock(&self.0.readable).extend(paths.filter_map(|path| path.canonicalize().ok()));
    }

    /// `folder` is what a script's relative addresses start from.
    pub fn launch(&self, folder: &Path) -> Result<Launch> {
        let entry =
            served::address_of(&self.0.files_root(), &folder.canonicalize()?.join(ENTRY_NAME));
        Ok(Launch::Browser {
            server: self.0.address,
            path: format!("/{}/start", self.0.secret),
            entry,
        })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        lock(&self.0.browsers).take();
    }
}

impl Shared {
    fn files_root(&self) -> String {
        format!("/{}/files", self.secret)
    }

    fn serve(&self, mut stream: TcpStream) -> Result<()> {
        stream.set_nodelay(true)?;
        let (url, is_import, length) = peek_request(&stream)?;
        let route = url.path().strip_prefix(&format!("/{}/", self.secret)).unwrap_or_default();
        if route == "orders" {
            let socket = tungstenite::accept(stream).map_err(|error| anyhow!("{error}"))?;
            return self.new_pages.send(socket).map_err(|_| anyhow!("nobody waits for it"));
        }
        stream.read_exact(&mut vec![0; length])?;
        let found = match route.split_once('/').unwrap_or((route, "")) {
            ("start", _) => return self.hold_worker(stream, &url),
            ("page", _) => Some(("text/html", PAGE.into())),
            ("worker", name) => {
                let file = FILES.iter().find(|(own, _)| *own == name);
                file.map(|(_, text)| (served::JAVASCRIPT, text.as_bytes().into()))
            }
            ("files", path) if path.ends_with(ENTRY_NAME) => {
                let entry = format!("import \"/{}/worker/browser.mjs\";", self.secret);
                Some((served::JAVASCRIPT, entry.into_bytes()))
            }
            ("files", path) => self
                .readable_file(path)
                .and_then(|file| served::file(&file, is_import, &self.files_root())),
            _ => None,
        };
        let status = if found.is_some() { "200 OK" } else { "404 Not Found" };
        let (kind, body) = found.unwrap_or(("text/plain", Vec::new()));
        let head = format!(
            "HTTP/1.1 {status}\r\n{HEADERS}\r\nContent-Type: {kind}\r\nContent-Length: {}\r\n\r\n",
            body.len()
        );
        Ok(stream.write_all(&[head.into_bytes(), body].concat())?)
    }

    /// Hidden files, such as `.env` and `.git`, are served only if they are named.
    fn readable_file(&self, encoded: &str) -> Option<PathBuf> {
        let file = Url::parse(&format!("file:///{encoded}"))
            .ok()?
            .to_file_path()
            .ok()?
            .canonicalize()
            .ok()?;
        let readable = lock(&self.readable);
        let is_hidden = |path: &Path| {
            path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
        };
        let nearest = file.ancestors().find(|path| readable.contains(*path) || is_hidden(path))?;
        readable.contains(nearest).then(|| file.clone())
    }

    /// Answers with an empty line, or with what went wrong.
    fn hold_worker(&self, mut stream: TcpStream, url: &Url) -> Result<()> {
        let query: BTreeMap<_, _> = url.query_pairs().collect();
        let (socket, entry) =
            query.get("socket").zip(query.get("entry")).context("it is no worker")?;
        let is_steadied = query.contains_key("steadied");
        let started = self.order(is_steadied, socket, Some(entry));
        let problem = started.as_ref().err().map(|error| format!("{error:#}"));
        writeln!(stream, "{}", serde_json::to_string(&problem)?)?;
        started?;
        // It ends with the worker, however that ends.
        let _ = stream.read(&mut [0]);
        self.order(is_steadied, socket, None)
    }

    fn order(&self, is_steadied: bool, socket: &str, entry: Option<&str>) -> Result<()> {
        let mut browsers = lock(&self.browsers);
        let Browsers { pages, started } = browsers.as_mut().context("the command has ended")?;
        let needs_start = started
            .get(&is_steadied)
            .is_none_or(|own| own.as_ref().is_ok_and(|own| !own.is_alive()));
        if needs_start && entry.is_some() {
            let page = &format!("http://{}/{}/page", self.address, self.secret);
            let Self { program, configure, scratch, .. } = self;
            let start = Start { program, configure: *configure, is_steadied, scratch, page };
            started.insert(
                is_steadied,
                Browser::start(&start, pages).map_err(|error| format!("{error:#}")),
            );
        }
        match started.get_mut(&is_steadied) {
            Some(Ok(browser)) => browser.order(socket, entry),
            Some(Err(cause)) => Err(anyhow!("{cause}")),
            None => Ok(()),
        }
    }
}

/// A request's address, whether it is an import, and its length. It stays unread, for a WebSocket.
fn peek_request(stream: &TcpStream) -> Result<(Url, bool, usize)> {
    const MOST_TRIES: usize = 5000;
    let mut buffer = [0; 16 << 10];
    for _ in 0..MOST_TRIES {
        let length = stream.peek(&mut buffer)?;
        anyhow::ensure!(length > 0, "it was closed");
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut request = httparse::Request::new(&mut headers);
        if let httparse::Status::Complete(length) = request.parse(&buffer[..length])? {
            let imports = |own: &httparse::Header| {
                own.name.eq_ignore_ascii_case("sec-fetch-dest")
                    && [&b"script"[..], b"worker"].contains(&own.value)
            };
            let url = Url::parse(&format!("http://localhost{}", request.path.unwrap_or("/")))?;
            return Ok((url, request.headers.iter().any(imports), length));
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    Err(anyhow!("its head never ended"))
}

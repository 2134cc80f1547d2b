//! `serve` and `upload`, on loopback.

use crate::history::Lab;
use crate::support::*;
use serde_json::Value;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};

const TOKEN: &str = "open-sesame";
const BEARER: &str = "Authorization: Bearer open-sesame\r\n";
/// With the token as the password.
const BASIC: &str = "Authorization: Basic dTpvcGVuLXNlc2FtZQ==\r\n";

struct Server {
    child: Child,
    address: String,
}

impl Server {
    fn start(lab: &Lab, token: &str, flags: &str) -> Self {
        let mut command = lab.command(&format!("serve --listen 127.0.0.1:0 {flags}"));
        let mut child =
            command.env("WASMBENCH_TOKEN", token).stdout(Stdio::piped()).spawn().unwrap();
        let url = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { child, address: url.trim_start_matches("http://").trim_end_matches('/').into() }
    }

    /// The status and the body.
    fn ask(&self, request: &str, headers: &str, body: &str) -> (u16, String) {
        let usual =
            [format!("Host: {}\r\n", self.address), format!("Content-Length: {}\r\n", body.len())];
        let usual: String =
            usual.into_iter().filter(|line| !headers.contains(&line[..5])).collect();
        let (mut stream, mut response) =
            (TcpStream::connect(&self.address).unwrap(), String::new());
        write!(stream, "{request} HTTP/1.1\r\nConnection: close\r\n{usual}{headers}\r\n{body}")
            .unwrap();
        stream.read_to_string(&mut response).unwrap();
        assert!(!response.contains(TOKEN));
        (response[9..12].parse().unwrap(), response.split_once("\r\n\r\n").unwrap().1.into())
    }

    fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.ask(&format!("GET /api/{path}"), "", "").1).unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill().and(self.child.wait());
    }
}

#[test]
fn the_api_answers_and_the_guard_refuses() {
    let lab = Lab::on_sqlite().with_made_up_history("b");
    let server = Server::start(&lab, TOKEN, "--max-body 1MiB");
    let listed = server.json("run-sets?last=30");
    let [head, base] = [0, 29].map(|index| listed[index]["id"].as_str().unwrap());
    assert_eq!(server.json(&format!("run-sets/{head}"))["records"][0]["id"], "record 29");
    assert_eq!(server.json("timeline?case=a")[0]["changes"][1]["cause"], "code");
    assert_eq!(items(&server.json("changes?metric=fuel")).len(), 1);
    assert_eq!(
        Record(server.json(&format!("compare?base={base}&head={head}&metric=fuel"))).verdicts("a"),
        ["worse"]
    );
    assert_mentions(&server.json("timeline")["error"].to_string(), &["`case` is missing"]);

    for request in [
        "GET /api/nothing",
        "GET /api/changes?metric=x",
        "GET /api/changes?last=x",
        "GET /api/records",
    ] {
        let (status, body) = server.ask(request, "", "");
        let error = serde_json::from_str::<Value>(&body).unwrap()["error"].to_string();
        assert!(status >= 400 && error.len() > 10, "{request}: {body}");
    }
    let (status, body) = server.ask("GET /no/page", "", "");
    assert!(status == 404 && body.contains(r#"<a href="./../">"#), "{body}");
    for path in ["", "changes", "timeline"] {
        let (status, body) = server.ask(&format!("GET /{path}?case=a&branch=none"), "", "");
        assert!(status == 200 && body.contains(r#"<option value="main">"#), "{path}: {body}");
    }

    let (write, record) = ("POST /api/records", lab.folder.read("model.json"));
    for (request, headers, body, status) in [
        ("GET /", "Host: elsewhere.example\r\n", "", 403),
        (write, "", "", 401),
        (write, "Authorization: Bearer wrong\r\n", "", 401),
        (write, BASIC, "", 401),
        (write, &format!("{BEARER}Content-Length: 2000000\r\n"), "", 413),
        (write, BEARER, "{}", 400),
        (write, BEARER, &record, 201),
        (write, BEARER, &record, 200),
    ] {
        assert_eq!(server.ask(request, headers, body).0, status, "{request} {headers}");
    }
    assert_eq!(Server::start(&lab, "", "").ask(write, "Authorization: Bearer \r\n", "").0, 403);

    let named = Server::start(&lab, TOKEN, "--allow-host bench.example");
    let read = |server: &Server, headers: &str| {
        server.ask("GET /", &format!("Host: bench.example\r\n{headers}"), "").0
    };
    assert_eq!([read(&named, ""), read(&named, BASIC), read(&named, BEARER)], [401, 200, 200]);
    assert_eq!(read(&Server::start(&lab, "", "--allow-host bench.example --public"), ""), 200);
    assert_mentions(&lab.run("serve --listen 0.0.0.0:0", 2), &["WASMBENCH_TOKEN", "--public"]);
}

#[test]
fn upload_tries_again_and_is_safe_to_repeat() {
    let lab = Lab::on_sqlite();
    lab.run("check s --output a.json", 0);
    let upload = |address: &str, token: &str| {
        lab.folder.run_command(
            lab.folder
                .command(&format!("upload a.json --to http://{address}"))
                .env("WASMBENCH_TOKEN", token),
        )
    };
    let server = Server::start(&lab, TOKEN, "");
    // A proxy that passes each request on, but loses the first answer.
    let (proxy, behind) = (TcpListener::bind("127.0.0.1:0").unwrap(), server.address.clone());
    let front = proxy.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for (index, mut client) in proxy.incoming().flatten().enumerate() {
            let mut upstream = TcpStream::connect(&behind).unwrap();
            let (mut from, mut to) = (client.try_clone().unwrap(), upstream.try_clone().unwrap());
            std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            if index == 0 {
                upstream.read_exact(&mut [0]).unwrap();
                client.write_all(b"HTTP/1.1 502 Bad Gateway\r\nConnection: close\r\nContent-Length: 0\r\n\r\n").unwrap();
            } else {
                let _ = std::io::copy(&mut upstream, &mut client);
            }
        }
    });
    let ran = upload(&front, TOKEN);
    assert_mentions(
        &(ran.stderr + &ran.stdout),
        &["502", "trying again", "already in the run set"],
    );
    assert_eq!((ran.code, items(&server.json("run-sets")).len()), (0, 1));

    let refused = upload(&server.address, "guess");
    assert!(
        refused.code == 2
            && !refused.stderr.contains("trying again")
            && !refused.stderr.contains("guess")
    );
    assert_mentions(&refused.stderr, &["401", "a.json is kept"]);
}

#[test]
#[ignore = "needs Chromium, and Node.js with playwright-core"]
fn the_dashboard_works_in_a_browser() {
    browse(Lab::on_sqlite(), "/");
}

#[test]
#[ignore = "needs Chromium, Node.js with playwright-core, and PostgreSQL"]
fn the_dashboard_works_on_postgres_behind_a_proxy() {
    browse(Lab::on_postgres(), "/tools/bench/");
}

/// A proxy in the script shows the dashboard below `prefix`.
fn browse(lab: Lab, prefix: &str) {
    let lab = lab.with_made_up_history("<img src=x onerror=alert(1)>&case=a");
    let server = Server::start(&lab, "", "--commit-url https://git.example.com/commit/{}");
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/browser/dashboard.cjs");
    assert_mentions(
        &lab.folder.shell(&format!("node '{script}' http://{} {prefix}", server.address)),
        &["all checks passed"],
    );
}

#[test]
fn an_upload_past_the_limit_is_told_so_once() {
    let lab = Lab::on_sqlite();
    let server = Server::start(&lab, TOKEN, "--limit request=1MiB");
    let folder = Folder::new();
    let mut record: Value = serde_json::from_slice(&fixture("record-v1.json")).unwrap();
    record["warnings"] = ["x".repeat(20 << 20)].into();
    folder.write("a.json", record.to_string());
    let mut command = folder.command(&format!("upload a.json --to http://{}", server.address));
    let ran = folder.run_command(command.env("WASMBENCH_TOKEN", TOKEN));
    assert_mentions(&ran.stderr, &["--limit request"]);
    assert!(ran.code == 2 && !ran.stderr.contains("trying again"), "{ran:?}");
}

#[test]
#[ignore = "needs Chromium, and Node.js with playwright-core"]
fn the_first_page_looks_at_every_machine_and_configuration() {
    let lab = Lab::on_sqlite().with_wide_history();
    assert_mentions(
        &lab.run("history changes", 0),
        &["+201.0%", "c07..c09", "3 level", "too few points"],
    );
    let server = Server::start(&lab, "", "");
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/browser/overview.cjs");
    assert_mentions(
        &lab.folder.shell(&format!("node '{script}' http://{}", server.address)),
        &["all checks passed"],
    );
}

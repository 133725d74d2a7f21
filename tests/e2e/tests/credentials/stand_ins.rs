//! A container's credentials endpoint and a proxy, each on 127.0.0.1.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use converge_e2e::json;

use crate::credentials::SECRET;

pub const CONTAINER_URL: &str = "AWS_CONTAINER_CREDENTIALS_FULL_URI";

/// A server that records the head of each connection's first request.
pub struct StandIn {
    pub url: String,
    heads: Arc<Mutex<Vec<String>>>,
}

impl StandIn {
    /// `serve` gets the connection, its head, and how many came before.
    fn start(serve: impl Fn(TcpStream, &str, usize) -> io::Result<()> + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (heads, serve) = (Arc::new(Mutex::new(Vec::new())), Arc::new(serve));
        let record = heads.clone();
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let (record, serve) = (record.clone(), serve.clone());
                thread::spawn(move || {
                    let head = read_head(&mut stream)?;
                    let mut heads = record.lock().unwrap();
                    let earlier = heads.len();
                    heads.push(head.clone());
                    drop(heads);
                    serve(stream, &head, earlier)
                });
            }
        });
        Self { url, heads }
    }

    /// Hands out the keys CONTAINER0, CONTAINER1 and so on.
    pub fn container() -> Self {
        Self::start(|stream, _, earlier| {
            let keys = json!({
                "AccessKeyId": format!("CONTAINER{earlier}"), "SecretAccessKey": SECRET,
                "Token": "container-session-token", "Expiration": "2099-01-01T00:00:00Z",
            });
            answer(stream, "200 OK", &keys.to_string())
        })
    }

    /// Answers each request with the status and body that `reply` makes of its head, in lower case, and its body.
    pub fn serving(reply: impl Fn(&str, &str) -> (&'static str, String) + Send + Sync + 'static) -> Self {
        Self::start(move |mut stream, head, _| {
            let head = head.to_lowercase();
            let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            let mut body = vec![0; length.unwrap_or(0)];
            stream.read_exact(&mut body)?;
            let (status, body) = reply(&head, &String::from_utf8_lossy(&body));
            answer(stream, status, &body)
        })
    }

    /// Its reply never ends.
    pub fn endless() -> Self {
        Self::start(|mut stream, _, _| {
            stream.write_all(b"HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n")?;
            loop {
                stream.write_all(&[b' '; 1 << 16])?;
            }
        })
    }

    pub fn answering(status: &'static str, body: String) -> Self {
        Self::start(move |stream, _, _| answer(stream, status, &body))
    }

    /// A proxy that connects to `upstream`, the simulator's URL, and to nothing else. With `login`, it
    /// demands that `Proxy-Authorization`.
    pub fn proxy(upstream: &str, login: Option<String>) -> Self {
        let address = upstream.split('/').nth(2).unwrap().to_owned();
        Self::start(move |mut client, head, _| {
            if login.as_ref().is_some_and(|login| !head.contains(login)) {
                return answer(client, "407 Proxy Authentication Required", "");
            }
            if !head.lines().next().unwrap().contains(&address) {
                return answer(client, "403 Forbidden", "");
            }
            let mut server = TcpStream::connect(&address)?;
            match head.starts_with("CONNECT") {
                true => client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n")?,
                false => server.write_all(head.as_bytes())?,
            }
            let (from_server, to_client) = (server.try_clone()?, client.try_clone()?);
            thread::spawn(move || pass(from_server, to_client));
            pass(client, server)
        })
    }

    pub fn heads(&self) -> Vec<String> {
        self.heads.lock().unwrap().clone()
    }
}

fn read_head(stream: &mut TcpStream) -> io::Result<String> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        let mut byte = [0];
        stream.read_exact(&mut byte)?;
        head.push(byte[0]);
    }
    Ok(String::from_utf8_lossy(&head).into_owned())
}

fn answer(mut stream: TcpStream, status: &str, body: &str) -> io::Result<()> {
    write!(stream, "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len())?;
    // Closing with a request's body unread would reset the connection.
    io::copy(&mut stream, &mut io::sink()).map(drop)
}

fn pass(mut from: TcpStream, mut to: TcpStream) -> io::Result<()> {
    let copied = io::copy(&mut from, &mut to);
    to.shutdown(Shutdown::Write).and(copied.map(drop))
}

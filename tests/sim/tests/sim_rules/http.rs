//! A bare HTTP client, so that the tests see exactly what is on the wire.

use std::io::{Read, Write};
use std::net::TcpStream;

/// A key that the simulator does not know, so that any signature will do.
pub const MADE_UP_KEY: &str = "AKIAMADEUP";

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    /// In lower case.
    pub head: String,
    pub body: String,
}

impl Response {
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.body).unwrap()
    }
}

/// The text of every element of this name.
pub fn elements(xml: &str, name: &str) -> Vec<String> {
    let document = roxmltree::Document::parse(xml).unwrap();
    let found = document.descendants().filter(|node| node.tag_name().name() == name);
    found.map(|node| node.text().unwrap_or("").into()).collect()
}

pub fn signature(key: &str, service: &str) -> String {
    format!(
        "authorization: AWS4-HMAC-SHA256 Credential={key}/20260101/us-east-1/{service}/aws4_request, Signature=0\r\n"
    )
}

pub fn connect(url: &str) -> TcpStream {
    TcpStream::connect(url.split_once("://").unwrap().1).unwrap()
}

/// Sends a call such as `GET /clusters`. None if the connection closes without an answer.
pub fn exchange(mut stream: impl Read + Write, call: &str, headers: &str, body: &str) -> Option<Response> {
    let length = body.len();
    let request =
        format!("{call} HTTP/1.1\r\nconnection: close\r\ncontent-length: {length}\r\n{headers}\r\n{body}");
    stream.write_all(request.as_bytes()).ok()?;
    let mut text = String::new();
    stream.read_to_string(&mut text).ok()?;
    let (head, body) = text.split_once("\r\n\r\n")?;
    Some(Response { status: head[9..12].parse().unwrap(), head: head.to_lowercase(), body: body.into() })
}

pub fn try_send(url: &str, service: &str, call: &str, headers: &str, body: &str) -> Option<Response> {
    exchange(connect(url), call, &(signature(MADE_UP_KEY, service) + headers), body)
}

pub fn send(url: &str, service: &str, call: &str, body: &str) -> Response {
    try_send(url, service, call, "", body).expect("an answer")
}

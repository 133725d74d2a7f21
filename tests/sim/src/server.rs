//! The HTTP side: connections, the call log, latency and injected faults.

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio_rustls::TlsAcceptor;

use crate::body::{Body, Flow};
use crate::fault::{self, Armed, Fault};
use crate::iam_policy::Permission;
use crate::log::Call;
use crate::state::{Shared, identify};
use crate::wire::{Refusal, Reply, Request, Service, http_date};
use crate::{admin, sts, token_cycle};

/// Listens on loopback. Must be called inside the runtime.
pub(crate) fn listen(port: u16) -> io::Result<TcpListener> {
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(port != 0)?;
    socket.bind((Ipv4Addr::LOCALHOST, port).into())?;
    socket.listen(4096)
}

pub(crate) async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        match listener.accept().await {
            Ok((stream, _)) if stream.set_nodelay(true).is_ok() => return stream,
            Ok(_) => {}
            // Out of descriptors, most likely: wait for a connection to close.
            Err(_) => tokio::time::sleep(Duration::from_millis(10)).await,
        }
    }
}

/// Serves one connection. Where `answer` gives nothing, the connection is closed.
pub(crate) async fn converse<F>(stream: TcpStream, tls: Option<TlsAcceptor>, answer: impl Fn(Request) -> F)
where
    F: Future<Output = Option<Reply>>,
{
    let answer = &answer;
    let service = service_fn(|request: http::Request<Incoming>| async move {
        let (head, body) = request.into_parts();
        let body = body.collect().await.map_err(io::Error::other)?.to_bytes();
        let uri = head.uri.path_and_query().map_or("/", |uri| uri.as_str());
        let reply = answer(Request::parse(head.method.as_str(), uri, head.headers, body)).await;
        let reply = reply.ok_or(io::ErrorKind::ConnectionAborted)?;
        let mut response = http::Response::builder().status(reply.status);
        for (name, value) in reply.headers {
            if reply.flow == Flow::Whole || name != "content-length" {
                response = response.header(name, value);
            }
        }
        response.body(Body::new(reply.body, reply.flow)).map_err(io::Error::other)
    });
    // A connection's error is a client that went away, or a fault that closed it on purpose.
    let http = http1::Builder::new();
    match tls {
        None => drop(http.serve_connection(TokioIo::new(stream), service).await),
        Some(tls) => {
            if let Ok(stream) = tls.accept(stream).await {
                drop(http.serve_connection(TokioIo::new(stream), service).await);
            }
        }
    }
}

pub(crate) async fn serve(shared: Arc<Shared>, listener: TcpListener, tls: Option<TlsAcceptor>) {
    loop {
        let stream = accept(&listener).await;
        let shared = shared.clone();
        tokio::spawn(converse(stream, tls.clone(), move |request| answer(shared.clone(), request)));
    }
}

async fn pause(length: Duration) {
    if !length.is_zero() {
        tokio::time::sleep(length).await;
    }
}

async fn answer(shared: Arc<Shared>, request: Request) -> Option<Reply> {
    if request.path.starts_with("/_sim/") {
        return Some(admin::handle(&mut shared.lock(), &request));
    }
    let (serial, armed, admitted, latency) = {
        let mut state = shared.lock();
        let now = state.now;
        let (operation, target) = identify(&request);
        let mut call = Call::new(&request, &operation, &target, now);
        call.permissions = state.permissions(&request, &sts::claimed_caller(&state, &request));
        // Every rule counts the call, though only the first that wants it strikes.
        let wanting: Vec<_> = state.faults.iter().filter(|armed| armed.wants(&call)).cloned().collect();
        let armed = wanting.into_iter().next();
        call.fault = armed.as_ref().map(|armed| format!("{:?}", armed.fault()));
        let admitted = armed.is_some() || state.rate_limit.as_mut().is_none_or(|limit| limit.admit(now));
        (state.log(call), armed, admitted, state.config.latency)
    };
    let outcome = match admitted {
        true => act(&shared, &request, serial, armed.as_deref()).await,
        false => Some(Err(fault::throttled(request.service))),
    };
    pause(latency).await;

    let mut state = shared.lock();
    let (now, print, request_id) = (state.now, state.config.log, state.uuid());
    if let Some(call) = state.logged(serial) {
        call.ended = Some(now);
        match &outcome {
            Some(Ok(reply)) => {
                (call.status, call.reply_bytes) = (Some(reply.status), reply.body.len());
                if request.service == Service::Eks {
                    call.reply = reply.body.clone();
                }
            }
            Some(Err(refusal)) => {
                call.status = Some(refusal.status);
                call.error_code = Some(refusal.code.clone());
                call.error_message = Some(refusal.message.clone());
            }
            None => {}
        }
        if print {
            eprintln!("{call}");
        }
    }
    let mut reply = outcome?.unwrap_or_else(|refusal| refusal.render(request.service, &request_id));
    reply.flow = match armed.as_deref().map(Armed::fault) {
        Some(Fault::EndlessBody) => Flow::Endless,
        Some(Fault::TrickleBody) => Flow::Trickle,
        _ => Flow::Whole,
    };
    let reply = reply.with("date", http_date(state.epoch()));
    Some(match (armed.as_deref().map(Armed::fault), request.service) {
        (Some(Fault::ProxyHtml(_)), _) => reply,
        (_, Service::S3) => reply.with("x-amz-request-id", request_id).with("x-amz-id-2", "simulator"),
        _ => reply.with("x-amzn-requestid", request_id),
    })
}

/// Acts on a request, under the fault that hit it. Nothing means a dropped connection.
async fn act(
    shared: &Shared,
    request: &Request,
    serial: usize,
    armed: Option<&Armed>,
) -> Option<Result<Reply, Refusal>> {
    let handle = |fault: Option<&Fault>| {
        let mut state = shared.lock();
        let result = sts::authenticate(&state, request).and_then(|caller| match fault {
            Some(Fault::Deny) => {
                let own = state.permissions(request, &caller).into_iter().next();
                let own = own.unwrap_or_else(|| Permission::new(identify(request).0, "*"));
                Err(own.refusal(request.service, &caller, false))
            }
            Some(Fault::TokenCycle) => {
                let (first, token) = token_cycle::first_page(request);
                let page = state.dispatch(&first, &caller, false)?;
                Ok(token_cycle::with_token(request.service, page, token))
            }
            _ => state.dispatch(request, &caller, fault == Some(&Fault::StaleRead)),
        });
        if let Some(call) = state.logged(serial) {
            call.took_effect = call.is_write && result.as_ref().is_ok_and(|reply| !reply.inert);
        }
        result
    };
    let finish = |result: Result<Reply, Refusal>| async {
        pause(result.as_ref().map_or(Duration::ZERO, |reply| reply.delay)).await;
        result
    };
    let Some(armed) = armed else { return Some(finish(handle(None)).await) };
    let fault = armed.fault();
    let acted = match fault {
        Fault::ServerErrorAfter
        | Fault::DropReply
        | Fault::HangAfter
        | Fault::StaleRead
        | Fault::Deny
        | Fault::EndlessBody
        | Fault::TrickleBody
        | Fault::TokenCycle => Some(handle(Some(fault))),
        _ => None,
    };
    armed.count_hit();
    let acted = match acted {
        Some(result) => Some(finish(result).await),
        None => None,
    };
    match fault {
        Fault::Throttle => Some(Err(fault::throttled(request.service))),
        Fault::ServerError | Fault::ServerErrorAfter => Some(Err(fault::server_error(request.service))),
        Fault::Error { status, code, message } => Some(Err(Refusal::new(*status, code, message))),
        Fault::Body(json) => Some(Ok(Reply::new(200, "application/json", json.clone()))),
        Fault::Drop | Fault::DropReply => None,
        Fault::ProxyHtml(status) => {
            let page = format!(
                "<html>\n<head><title>{status}</title></head>\n<body>Proxy error<hr></body>\n</html>\n"
            );
            Some(Ok(Reply::new(*status, "text/html", page)))
        }
        Fault::StaleRead | Fault::Deny | Fault::EndlessBody | Fault::TrickleBody | Fault::TokenCycle => acted,
        Fault::Hang if armed.hang().await => Some(finish(handle(None)).await),
        Fault::HangAfter if armed.hang().await => acted,
        Fault::Hang | Fault::HangAfter => None,
    }
}

//! A slow link on loopback: a TCP relay that passes so many bits a second in each direction.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

/// Starts relaying to a loopback port until this process ends, and returns the port to connect to.
pub fn start(to: u16, bits_per_second: f64) -> io::Result<u16> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let port = listener.local_addr()?.port();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            // On failure the client's connection closes, which it reports.
            let _ = connect(client, to, bits_per_second);
        }
    });
    Ok(port)
}

fn connect(client: TcpStream, to: u16, bits_per_second: f64) -> io::Result<()> {
    let server = TcpStream::connect((Ipv4Addr::LOCALHOST, to))?;
    for (from, to) in [(client.try_clone()?, server.try_clone()?), (server, client)] {
        to.set_nodelay(true)?;
        thread::spawn(move || {
            let _ = pass(&from, &to, bits_per_second);
            let _ = to.shutdown(Shutdown::Write);
        });
    }
    Ok(())
}

fn pass(mut from: impl Read, mut to: impl Write, bits_per_second: f64) -> io::Result<()> {
    /// A sleep that overran by up to this much is made up for. Longer idle time earns no burst.
    const SLACK: Duration = Duration::from_millis(2);
    let (mut buffer, mut busy_until) = (vec![0; 1 << 16], Instant::now());
    loop {
        let count = from.read(&mut buffer)?;
        if count == 0 {
            return Ok(());
        }
        let on_the_wire = Duration::from_secs_f64(count as f64 * 8.0 / bits_per_second);
        busy_until = busy_until.max(Instant::now() - SLACK) + on_the_wire;
        thread::sleep(busy_until.saturating_duration_since(Instant::now()));
        to.write_all(&buffer[..count])?;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn everything_arrives_and_no_sooner_than_the_rate_allows() {
        let (sent, mut received, started) = (vec![7; 200_000], Vec::new(), Instant::now());
        pass(&sent[..], &mut received, 16e6).unwrap();
        assert!(received == sent && started.elapsed() >= Duration::from_millis(95));
    }
}

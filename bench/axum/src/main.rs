//! A server that knows nothing of Burrow. With the argument `ask`, it first sends itself a request.

use axum::{Router, routing::get};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

#[tokio::main]
async fn main() -> std::io::Result<()> {
    let routes = Router::new().route("/", get(async || "hello"));
    let server =
        tokio::spawn(axum::serve(TcpListener::bind("0.0.0.0:80").await?, routes).into_future());

    if std::env::args().any(|argument| argument == "ask") {
        let (mut client, mut reply) = (TcpStream::connect("localhost:80").await?, String::new());
        client.write_all(b"GET / HTTP/1.0\r\n\r\n").await?;
        client.read_to_string(&mut reply).await?;
        println!("asked itself: {}", reply.lines().last().unwrap_or_default());
    }
    server.await?
}

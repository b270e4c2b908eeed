//! A TLS client and server that know nothing of Burrow. `ring` brings C and assembly with it.

use rustls::pki_types::PrivateKeyDer;
use rustls::{ClientConfig, ClientConnection, RootCertStore, ServerConfig, ServerConnection};
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let identity = rcgen::generate_simple_self_signed(["localhost".into()])?;
    let certificate = identity.cert.der().clone();
    let key = PrivateKeyDer::Pkcs8(identity.signing_key.serialize_der().into());
    let mut roots = RootCertStore::empty();
    roots.add(certificate.clone())?;
    #[expect(deprecated, reason = "rustls advises against ring, which is what this tests")]
    let ring = std::sync::Arc::new(rustls::crypto::ring::default_provider());
    let server = ServerConfig::builder_with_provider(ring.clone())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![certificate], key)?;
    let client = ClientConfig::builder_with_provider(ring)
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();

    let listener = TcpListener::bind("127.0.0.1:0")?;
    let stream = TcpStream::connect(listener.local_addr()?)?;
    let mut server =
        rustls::StreamOwned::new(ServerConnection::new(server.into())?, listener.accept()?.0);
    let greeter = std::thread::spawn(move || server.write_all(b"hello").map(|()| server));

    let client = ClientConnection::new(client.into(), "localhost".try_into()?)?;
    let (mut client, mut greeting) = (rustls::StreamOwned::new(client, stream), [0; 5]);
    client.read_exact(&mut greeting)?;
    greeter.join().unwrap()?;
    println!("{} over {:?}", str::from_utf8(&greeting)?, client.conn.protocol_version().unwrap());
    Ok(())
}

//! `net`'s types, and the options that give a guest a network.

use std::{
    io::{Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    thread,
};

use burrow_tests::{Run, guest};

use crate::{
    Server, all_of, free_port,
    lan::{self, Lease},
    pattern, published,
};

fn check(name: &str) -> Run {
    guest("net").arg(name)
}

fn echoes(mut stream: &TcpStream, number: u32) {
    let mut bytes = [0; 4];
    stream.write_all(&number.to_le_bytes()).unwrap();
    stream.read_exact(&mut bytes).unwrap();
    assert_eq!(u32::from_le_bytes(bytes), number);
}

#[test]
fn sockets_behave_like_stds() {
    let run = check("loopback").env("GODEBUG", "asyncpreemptoff=1");
    for run in [check("loopback"), run.cpus(1)] {
        published(run, free_port()).run().succeeds().stderr_is("");
    }
}

#[test]
fn open_sockets_that_nobody_waits_on_hide_no_deadlock() {
    let outcome = published(check("deadlock"), free_port()).run();
    outcome.has_status(2).stderr_has("all goroutines are asleep");
}

#[test]
fn live_connections_outlast_an_hour_and_a_seed_fixes_their_ports() {
    let ports = |seed| {
        let run = published(check("patience").cpus(2).seed(seed), free_port());
        run.run().succeeds().stderr_is("").stdout.clone()
    };
    let [first, again, other] = [1, 1, 2].map(ports);
    assert_eq!(first, again);
    assert_ne!(first, other);
}

#[test]
fn sixty_four_mib_are_echoed_intact() {
    let server = Server::start(check("echo").cpus(2));
    let (stream, bytes) = (server.connect(), pattern(64 << 20));
    thread::scope(|scope| {
        scope.spawn(|| {
            (&stream).write_all(&bytes).unwrap();
            stream.shutdown(Shutdown::Write).unwrap();
        });
        assert!(all_of(&stream) == bytes);
    });
}

#[test]
fn a_thousand_connections_are_open_at_once() {
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let server = Server::start(check("echo").cpus(2));
    let open = |number| {
        let stream = server.connect();
        echoes(&stream, number);
        stream
    };
    let streams: Vec<_> = (0..1000).map(open).collect();
    // All at once, which is more than the device's queues hold.
    let bytes = pattern(4000);
    streams.iter().for_each(|mut stream| stream.write_all(&bytes).unwrap());
    for stream in streams {
        stream.shutdown(Shutdown::Write).unwrap();
        assert!(all_of(&stream) == bytes);
    }
}

#[test]
fn sockets_are_served_while_every_p_loops() {
    for cpus in [1, 2] {
        let server = Server::start(check("echo-while-busy").cpus(cpus));
        (0..10).for_each(|number| echoes(&server.connect(), number));
    }
}

#[test]
fn what_was_written_is_sent_before_the_program_ends() {
    let (outcome, seen) = lan::run(check("last-words"), Lease::Open);
    outcome.stderr_is("");
    assert!(seen.echoed == pattern(30_000));
}

#[test]
fn a_guest_has_no_network_unless_asked() {
    let advice = "the machine has no network device: run with --publish or --outbound";
    check("echo").run().has_status(1).stderr_has(advice);
}

#[test]
fn publishing_opens_no_way_out() {
    let own = TcpListener::bind("127.0.0.1:0").unwrap();
    let seen_from_guest = format!("10.0.2.2:{}", own.local_addr().unwrap().port());
    published(check("fenced").arg(&seen_from_guest), free_port())
        .run()
        .succeeds()
        .stdout_is(&format!("cannot connect to {seen_from_guest}: connection refused\n"));
}

#[test]
fn a_closed_network_names_the_option_that_opens_it() {
    lan::run(check("fenced").args(["192.0.2.7:7", "two.test:7"]), Lease::Closed).0.stdout_is(
        "cannot connect to 192.0.2.7:7: the network has no router: run with --outbound\n\
         cannot resolve \"two.test\": the network has no name server: run with --outbound\n",
    );
}

#[test]
fn a_host_port_in_use_is_a_usage_error() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    published(check("echo"), port)
        .run()
        .has_status(2)
        .stderr_has(&format!("cannot publish on 127.0.0.1:{port}: Address already in use"));
}

#[test]
fn dhcp_dns_and_tcp_work_on_a_bad_network() {
    lan::run(check("lan"), Lease::Open).0.stdout_is(
        "192.168.7.50\n\
         [192.168.7.1:7, 192.0.2.7:7]\n\
         [192.168.7.1:7, 192.0.2.7:7]\n\
         [192.0.2.7:7]\n\
         [192.0.2.7:7]\n\
         NotFound: cannot resolve \"missing.test\": no such host\n\
         192.0.2.7:7\n",
    );
}

#[test]
fn ports_and_sequence_numbers_follow_no_pattern() {
    let [one, two] = [(); 2].map(|()| lan::run(check("knock"), Lease::Open).1.syns);
    assert_eq!([one.len(), two.len()], [8, 8]);
    let parts: [fn(&lan::Syn) -> u32; 2] = [|syn| syn.0.into(), |syn| syn.1];
    for part in parts {
        let steps = |syns: &[lan::Syn]| -> Vec<_> {
            let step = |pair: &[lan::Syn]| part(&pair[1]).wrapping_sub(part(&pair[0]));
            syns.windows(2).map(step).collect()
        };
        assert_ne!(steps(&one), steps(&two));
    }
}

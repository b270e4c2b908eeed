//! `net`'s types, and the options that give a guest a network.

use std::{
    io::{Read, Write},
    net::{Ipv4Addr, Shutdown, TcpListener, TcpStream},
    thread,
    time::Duration,
};

use burrow_tests::{Image, Outcome};

use crate::{
    Server, all_of, check, free_port,
    lan::{self, Terms},
    pattern, published,
};

fn echoes(mut stream: &TcpStream, number: u32) {
    let mut bytes = [0; 4];
    stream.write_all(&number.to_le_bytes()).unwrap();
    stream.read_exact(&mut bytes).unwrap();
    assert_eq!(u32::from_le_bytes(bytes), number);
}

#[test]
fn sockets_behave_like_stds() {
    let run = check("loopback").env("GODEBUG", "asyncpreemptoff=1");
    for run in [published(check("loopback"), free_port()), run.cpus(1)] {
        run.run().succeeds().stderr_is("");
    }
}

#[test]
fn open_sockets_that_nobody_waits_on_hide_no_deadlock() {
    let outcome = check("deadlock").run();
    outcome.has_status(2).stderr_has("all goroutines are asleep");
}

#[test]
fn live_connections_outlast_an_hour_and_a_seed_fixes_their_ports() {
    let ports =
        |seed| check("patience").cpus(2).seed(seed).run().succeeds().stderr_is("").stdout.clone();
    let [first, again, other] = [1, 1, 2].map(ports);
    assert_eq!(first, again);
    assert_ne!(first, other);
}

#[test]
fn an_idle_connection_holds_no_buffers() {
    check("idle").seed(1).run().succeeds();
}

#[test]
fn bytes_survive_each_change_of_buffers() {
    for seed in 1..=3 {
        check("fits-and-starts").cpus(2).seed(seed).run().succeeds().stderr_is("");
    }
}

#[test]
fn both_windows_grow_for_a_peer_that_is_far_away() {
    let run = check("far").option("--ip", "192.168.7.50/24").option("--router", "192.168.7.1");
    let (_, seen) = lan::run(run.cpus(2), Terms::Far);
    assert!(seen.widest_window > 200 << 10, "{}", seen.widest_window);
    assert!(seen.most_in_flight > 200 << 10, "{}", seen.most_in_flight);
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
fn a_thousand_connections_come_in_a_burst_and_stay_open() {
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let server = Server::start(check("echo").cpus(2));
    // While QEMU is stopped, only its backlog can take them.
    echoes(&server.connect(), 0);
    server.session.signal_qemu(libc::SIGSTOP);
    let address = (Ipv4Addr::LOCALHOST, server.port).into();
    let streams = (0..1000).map(|_| TcpStream::connect_timeout(&address, Duration::from_secs(20)));
    let streams = streams.collect::<Result<Vec<_>, _>>();
    server.session.signal_qemu(libc::SIGCONT);
    let streams = streams.unwrap();
    streams.iter().zip(0..).for_each(|(stream, number)| echoes(stream, number));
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
    let (outcome, seen) = lan::run(check("last-words"), Terms::Open);
    outcome.stderr_is("");
    assert!(seen.echoed == pattern(30_000));
}

#[test]
fn a_guest_has_no_network_unless_asked() {
    let advice = "the machine has no network device: run with --publish or --outbound";
    check("fenced").arg("10.0.2.2:9").run().succeeds().stdout_has(advice);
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
    lan::run(check("fenced").args(["192.0.2.7:7", "two.test:7"]), Terms::Closed).0.stdout_is(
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

const ON_THE_LAN: &str = "192.168.7.50\n\
    [192.168.7.1:7, 192.0.2.7:7]\n\
    [192.168.7.1:7, 192.0.2.7:7]\n\
    [192.0.2.7:7]\n\
    [192.0.2.7:7]\n\
    [192.0.2.7:7]\n\
    NotFound: cannot resolve \"missing.test\": no such host\n\
    192.0.2.7:7\n";

#[test]
fn dhcp_dns_and_tcp_work_on_a_bad_network() {
    lan::run(check("lan"), Terms::Open).0.stdout_is(ON_THE_LAN);
}

#[test]
fn an_image_works_with_a_fixed_address_on_the_default_cpu_behind_a_root_port() {
    let address = "--ip 192.168.7.50/24 --router 192.168.7.1 --dns 192.168.7.1 -- lan";
    let image = Image::build("tests/guest/net.rs", address.split(' '));
    let (outcome, _) = lan::connect(Terms::Absent, |backend| {
        let devices =
            "-M q35 -device pcie-root-port,id=bridge -device virtio-net-pci,netdev=lan,bus=bridge";
        Outcome::of(image.qemu().args(["-netdev", backend]).args(devices.split(' ')))
    });
    outcome.has_status(33).stdout_has(ON_THE_LAN);
}

#[test]
fn a_host_that_cannot_be_reached_is_an_error_and_no_wait() {
    lan::run(check("unreachable"), Terms::Open);
}

#[test]
fn a_card_that_is_stuck_makes_nothing_wait_for_ever() {
    let never_read = TcpListener::bind("127.0.0.1:0").unwrap();
    let backend = format!("socket,id=lan,connect={}", never_read.local_addr().unwrap());
    let run = check("stuck-card").option("--ip", "192.168.7.50/24").cpus(1).seed(1);
    run.qemu_args(["-netdev", &backend, "-device", "virtio-net-pci,netdev=lan"]).run().succeeds();
}

#[test]
fn a_lost_last_ack_is_sent_again() {
    lan::run(check("time-wait"), Terms::LosingLastAck).0.stdout_is("same ACK\n");
}

#[test]
fn ports_move_forward_by_small_steps_and_nothing_follows_a_pattern() {
    let [one, two] = [(); 2].map(|()| lan::run(check("knock"), Terms::Open).1.syns);
    assert_eq!([one.len(), two.len()], [8, 8]);
    let steps = |syns: &[lan::Syn]| -> Vec<_> {
        let step = |[old, new]: &[lan::Syn; 2]| {
            (new.0.wrapping_sub(old.0) % (1 << 15), new.1.wrapping_sub(old.1))
        };
        syns.array_windows().map(step).collect()
    };
    for (first, second) in steps(&one).into_iter().zip(steps(&two)) {
        assert!((1..=8).contains(&first.0) && first.1 != second.1, "{one:?} {two:?}");
    }
}

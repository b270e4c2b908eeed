// The benchmark's workloads on Go, as the /init of a Linux guest.
//
// The arguments are the size, which is usually 200,000, and then the workloads to run. If the first
// is "rust", this program only prepares the machine, and /rust gets the rest.
package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"time"
)

func main() {
	check(os.Getpid() == 1, "run this through `burrow bench`")
	loadModules()
	configure("lo", syscall.SIOCSIFFLAGS, syscall.IFF_UP)
	if _, err := net.InterfaceByName("eth0"); err == nil {
		startNetwork()
	}
	if os.Args[1] == "rust" {
		rust := exec.Command("/rust", os.Args[2:]...)
		rust.Stdin, rust.Stdout, rust.Stderr = os.Stdin, os.Stdout, os.Stderr
		must(rust.Run())
	} else {
		n, err := strconv.Atoi(os.Args[1])
		must(err)
		for _, name := range os.Args[2:] {
			run(name, n)
		}
	}
	syscall.Reboot(syscall.LINUX_REBOOT_CMD_POWER_OFF)
}

func run(name string, n int) {
	// Reports the median of three passes.
	perOp := func(ops int, workload func(n int)) {
		var passes []time.Duration
		for range 3 {
			start := time.Now()
			workload(n)
			passes = append(passes, time.Since(start))
		}
		slices.Sort(passes)
		report(name, float64(passes[1])/float64(ops), "ns/op")
	}
	eachOf := func(ops int, workload func(ops int)) { perOp(ops, func(int) { workload(ops) }) }
	switch name {
	case "park":
		park(n / 2)
	case "spawn":
		perOp(n, spawn)
	case "yield":
		perOp(n, takeTurns)
	case "pingpong":
		perOp(n, pingpong)
	case "mpmc":
		perOp(n, mpmc)
	case "select":
		perOp(n, selectAmongFour)
	case "mutex":
		perOp(5*n, mutex)
	case "skynet":
		perOp((5*n-1)/9, skynet)
	case "timers":
		perOp(n/4, timers)
	case "alloc":
		perOp(n, allocate)
	case "cpu":
		perOp(25*n, integrate)
	case "disk":
		perOp(n/100, readDisk)
	case "rwlock":
		eachOf(n, rwlock)
	case "context":
		eachOf(n/10, contexts)
	case "recover":
		eachOf(n/100, recoverPanics)
	case "strings":
		eachOf(n/10, sortStrings)
	case "mem_compare":
		eachOf(n/10, compare)
	case "mem_copy":
		eachOf(n, copyBytes)
	case "mem_clear":
		eachOf(n, clearBytes)
	case "alloc_medium":
		eachOf(n/20, func(ops int) { blocks(ops, 2<<10) })
	case "alloc_large":
		eachOf(n/500, func(ops int) { blocks(ops, 64<<10) })
	case "disk_stream":
		eachOf(n/10, streamDisk)
	case "tcp":
		eachOf(n/10, func(kib int) { tcp(kib, "127.0.0.1") })
	case "tcp_card":
		eachOf(n/25, func(kib int) { tcp(kib, "10.0.2.2") })
	case "tcp_far":
		eachOf(50_000, func(kib int) { tcp(kib, "10.0.2.2") })
	case "udp":
		eachOf(n/100, udp)
	case "sleep_idle":
		lateness(name, 300)
	case "sleep_busy":
		whileBusy(func() { lateness(name, 200) })
	case "http":
		must(http.ListenAndServe(":80", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			io.WriteString(w, "hello\n")
		})))
	default:
		panic("no workload is called " + name)
	}
}

func report(name string, value float64, unit string) {
	fmt.Printf("BENCH %s %.2f %s\n", name, value, unit)
}

func check(holds bool, complaint string) {
	if !holds {
		panic(complaint)
	}
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

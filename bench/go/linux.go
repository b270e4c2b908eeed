package main

// What a distribution's start-up scripts would do.

import (
	"os"
	"strings"
	"syscall"
	"unsafe"
)

// loadModules loads the files in /modules in the order of their names, and mounts /dev.
func loadModules() {
	const finitModule, compressedFile = 313, 4
	modules, err := os.ReadDir("/modules")
	must(err)
	for _, module := range modules {
		file, err := os.Open("/modules/" + module.Name())
		must(err)
		var flags uintptr
		if !strings.HasSuffix(module.Name(), ".ko") {
			flags = compressedFile
		}
		var noParameters byte
		_, _, errno := syscall.Syscall(finitModule, file.Fd(), uintptr(unsafe.Pointer(&noParameters)), flags)
		check(errno == 0, module.Name()+": "+errno.Error())
		must(file.Close())
	}
	must(syscall.Mount("dev", "/dev", "devtmpfs", 0, ""))
}

// startNetwork gives eth0 the address that QEMU's user networking forwards to.
func startNetwork() {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_DGRAM, 0)
	must(err)
	set := func(command uintptr, value ...byte) {
		var request [40]byte // struct ifreq
		copy(request[:], "eth0")
		copy(request[syscall.IFNAMSIZ:], value)
		_, _, errno := syscall.Syscall(syscall.SYS_IOCTL, uintptr(socket), command, uintptr(unsafe.Pointer(&request)))
		check(errno == 0, "eth0: "+errno.Error())
	}
	set(syscall.SIOCSIFADDR, syscall.AF_INET, 0, 0, 0, 10, 0, 2, 15)
	set(syscall.SIOCSIFFLAGS, syscall.IFF_UP)
}

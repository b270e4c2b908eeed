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
	configure("eth0", syscall.SIOCSIFADDR, syscall.AF_INET, 0, 0, 0, 10, 0, 2, 15)
	configure("eth0", syscall.SIOCSIFFLAGS, syscall.IFF_UP)
}

func configure(device string, command uintptr, value ...byte) {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_DGRAM, 0)
	must(err)
	var request [40]byte // struct ifreq
	copy(request[:], device)
	copy(request[syscall.IFNAMSIZ:], value)
	_, _, errno := syscall.Syscall(syscall.SYS_IOCTL, uintptr(socket), command, uintptr(unsafe.Pointer(&request)))
	check(errno == 0, device+": "+errno.Error())
}

// openDisk bypasses the page cache, since Burrow has none.
func openDisk() *os.File {
	disk, err := os.OpenFile("/dev/vda", os.O_RDONLY|syscall.O_DIRECT, 0)
	must(err)
	return disk
}

// alignedBuffer is what such reads need.
func alignedBuffer(size int) []byte {
	buffer, err := syscall.Mmap(-1, 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	must(err)
	return buffer
}

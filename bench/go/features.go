package main

// The twins of bench/burrow/features.rs.

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"time"
)

func rwlock(ops int) {
	var lock sync.RWMutex
	count := 0
	together(4, func(int) (seen int) {
		for step := range ops / 4 {
			if step%100 == 0 {
				lock.Lock()
				count++
				lock.Unlock()
			} else {
				lock.RLock()
				seen += count
				lock.RUnlock()
			}
		}
		return seen
	})
	check(count == ops/100, "wrong count")
}

func contexts(ops int) {
	parent, stop := context.WithCancel(context.Background())
	defer stop()
	together(4, func(int) int {
		for range ops / 4 {
			child, cancel := context.WithTimeout(parent, time.Minute)
			cancel()
			check(child.Err() != nil, "not cancelled")
		}
		return 0
	})
}

//go:noinline
func descend(depth int) int {
	if depth == 0 {
		panic("planned")
	}
	return descend(depth-1) + 1
}

func recoverPanics(ops int) {
	for range ops {
		func() {
			defer func() { check(recover() != nil, "no panic") }()
			descend(3)
		}()
	}
}

func sortStrings(ops int) {
	texts := make([]string, ops)
	for i := range texts {
		texts[i] = fmt.Sprintf("item %d of %d", i*7919%ops, ops)
	}
	slices.Sort(texts)
	check(strings.HasPrefix(texts[0], "item 0 "), "wrong order")
}

func sevens() []byte {
	return bytes.Repeat([]byte{7}, 4096)
}

func compare(ops int) {
	a, b := sevens(), sevens()
	for range ops {
		check(bytes.Equal(a, b), "not equal")
	}
}

func length(step int) int {
	most := 1 << (step % 13)
	return most - step%(most/2+1)
}

func copyBytes(ops int) {
	from, to := sevens(), make([]byte, 4096)
	for step := range ops {
		copy(to, from[:length(step)])
	}
	check(to[2047] == 7, "not copied")
}

func clearBytes(ops int) {
	block := sevens()
	for step := range ops {
		clear(block[:length(step)])
	}
	check(block[2047] == 0, "not cleared")
}

func blocks(ops, least int) {
	together(2, func(int) int {
		kept := make([][]byte, 16)
		for step := range ops / 2 {
			block := make([]byte, least+step*7919%(15*least))
			check(block[0] == 0, "not zero")
			block[0], kept[step%16] = 1, block
		}
		return len(kept)
	})
}

func streamDisk(blocks int) {
	disk, buffer := openDisk(), alignedBuffer(64*4096)
	defer disk.Close()
	for block := 0; block < blocks; block += 64 {
		_, err := disk.ReadAt(buffer, int64(block%4096*4096))
		must(err)
		check(binary.LittleEndian.Uint64(buffer) == uint64(block%4096), "wrong block")
	}
}

func tcp(kib int, host string) {
	listener, err := net.Listen("tcp4", ":0")
	must(err)
	defer listener.Close()
	sender, err := net.Dial("tcp4", fmt.Sprint(host, ":", listener.Addr().(*net.TCPAddr).Port))
	must(err)
	receiver, err := listener.Accept()
	must(err)
	defer receiver.Close()
	go func() {
		defer sender.Close()
		chunk := make([]byte, 32<<10)
		for range kib / 32 {
			_, err := sender.Write(chunk)
			must(err)
		}
	}()
	buffer, total := make([]byte, 32<<10), 0
	for count := 0; err == nil; total += count {
		count, err = receiver.Read(buffer)
	}
	check(err == io.EOF && total == kib/32*len(buffer), "wrong length")
}

func udp(trips int) {
	far, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(err)
	near, err := net.Dial("udp4", far.LocalAddr().String())
	must(err)
	defer near.Close()
	go func() {
		defer far.Close()
		datagram := make([]byte, 64)
		for range trips {
			_, peer, err := far.ReadFromUDPAddrPort(datagram)
			must(err)
			_, err = far.WriteToUDPAddrPort(datagram, peer)
			must(err)
		}
	}()
	datagram := make([]byte, 64)
	for range trips {
		_, err := near.Write(datagram)
		must(err)
		count, err := near.Read(datagram)
		check(err == nil && count == 64, "wrong answer")
	}
}

package main

import (
	"encoding/binary"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// together runs body on count goroutines, and adds up what they return.
func together(count int, body func(i int) int) (total int) {
	results := make([]int, count)
	var group sync.WaitGroup
	for i := range count {
		group.Go(func() { results[i] = body(i) })
	}
	group.Wait()
	for _, result := range results {
		total += result
	}
	return total
}

func sumBelow(n int) int {
	return n * (n - 1) / 2
}

func park(count int) {
	inUse := func() float64 {
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return float64(stats.StackInuse + stats.HeapInuse)
	}
	gate := make(chan struct{})
	var started, woken sync.WaitGroup
	started.Add(count)
	woken.Add(count)

	runtime.GC()
	before := inUse()
	start := time.Now()
	for range count {
		go func() {
			started.Done()
			<-gate
			woken.Done()
		}()
	}
	started.Wait()
	elapsed := time.Since(start)
	freshBytes := inUse() - before
	runtime.GC()
	bytes := inUse() - before
	check(runtime.NumGoroutine() > count, "some goroutines did not park")

	close(gate)
	woken.Wait()
	report("park", float64(elapsed)/float64(count), "ns/op")
	report("parked_bytes_fresh", freshBytes/float64(count), "B")
	report("parked_bytes", bytes/float64(count), "B")
}

func spawn(n int) {
	check(together(n, func(i int) int { return i }) == sumBelow(n), "wrong sum")
}

func takeTurns(n int) {
	total := together(100, func(int) (turns int) {
		for range n / 100 {
			runtime.Gosched()
			turns++
		}
		return turns
	})
	check(total == n, "wrong count")
}

func pingpong(n int) {
	ping, pong := make(chan int), make(chan int)
	go func() {
		for value := range ping {
			pong <- value
		}
	}()
	for i := range n {
		ping <- i
		check(<-pong == i, "wrong answer")
	}
	close(ping)
}

func mpmc(n int) {
	channel := make(chan int, 128)
	total := together(8, func(i int) (total int) {
		for value := range n / 4 {
			if i < 4 {
				channel <- value
			} else {
				total += <-channel
			}
		}
		return total
	})
	check(total == 4*sumBelow(n/4), "wrong sum")
}

func selectAmongFour(n int) {
	var channels [4]chan int
	for i := range channels {
		channels[i] = make(chan int, 16)
		go func() {
			for value := range n / 4 {
				channels[i] <- value
			}
		}()
	}
	total := 0
	for range n {
		var value int
		select {
		case value = <-channels[0]:
		case value = <-channels[1]:
		case value = <-channels[2]:
		case value = <-channels[3]:
		}
		total += value
	}
	check(total == 4*sumBelow(n/4), "wrong sum")
}

func mutex(n int) {
	var lock sync.Mutex
	count := 0
	together(100, func(int) int {
		for range 5 * n / 100 {
			lock.Lock()
			count++
			lock.Unlock()
		}
		return 0
	})
	check(count == 5*n, "wrong count")
}

func skynetNode(parent chan<- int, first, size int) {
	if size == 1 {
		parent <- first
		return
	}
	children := make(chan int, 10)
	for i := range 10 {
		go skynetNode(children, first+i*size/10, size/10)
	}
	sum := 0
	for range 10 {
		sum += <-children
	}
	parent <- sum
}

func skynet(n int) {
	root := make(chan int, 1)
	go skynetNode(root, 0, n/2)
	check(<-root == sumBelow(n/2), "wrong sum")
}

func timers(n int) {
	together(n/20, func(int) int {
		start := time.Now()
		for range 5 {
			time.Sleep(time.Millisecond)
		}
		check(time.Since(start) >= 5*time.Millisecond, "a sleep ended early")
		return 0
	})
}

// allocate has four goroutines allocate blocks of 16 to 800 bytes, and four others read and drop them.
func allocate(n int) {
	const batchSize = 50
	channel := make(chan [][]byte, 16)
	total := together(8, func(i int) (total int) {
		for range n / 4 / batchSize {
			if i < 4 {
				batch := make([][]byte, batchSize)
				for j := range batch {
					batch[j] = make([]byte, 16*(j+1))
					batch[j][0] = 1
				}
				channel <- batch
			} else {
				for _, block := range <-channel {
					total += int(block[0])
				}
			}
		}
		return total
	})
	check(total == n, "wrong count")
}

// integrate finds pi as the area under 4 / (1 + x²), in units of 10⁻¹².
func integrate(n int) {
	steps := 25 * n
	pi := together(100, func(part int) int {
		width := 1 / float64(steps)
		heights := 0.0
		for step, end := part*steps/100, (part+1)*steps/100; step < end; step++ {
			x := (float64(step) + 0.5) * width
			heights += 4 / (1 + x*x)
		}
		return int(heights * width * 1e12)
	})
	check(pi/1_000_000 == 3_141_592, "wrong area")
}

// readDisk has four goroutines read scattered blocks, each of which begins with its own number.
func readDisk(n int) {
	const blockBytes, blocks = 4096, 4096
	disk := openDisk()
	defer disk.Close()
	together(4, func(i int) int {
		buffer := alignedBuffer(blockBytes)
		for j := range n / 400 {
			block := (4*j + i) * 61 % blocks
			_, err := disk.ReadAt(buffer, int64(block*blockBytes))
			must(err)
			check(binary.LittleEndian.Uint64(buffer) == uint64(block), "wrong block")
		}
		return 0
	})
}

func lateness(name string, samples int) {
	var late []time.Duration
	for range samples {
		start := time.Now()
		time.Sleep(time.Millisecond)
		late = append(late, time.Since(start)-time.Millisecond)
	}
	slices.Sort(late)
	check(late[0] >= 0, "a sleep ended early")
	for _, percentile := range []int{50, 99} {
		report(fmt.Sprintf("%s_p%d", name, percentile), late[samples*percentile/100].Seconds()*1e6, "us")
	}
}

// whileBusy runs body while every P has an endless loop to run.
func whileBusy(body func()) {
	var stop atomic.Bool
	var loops sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		loops.Go(func() {
			for !stop.Load() {
			}
		})
	}
	body()
	stop.Store(true)
	loops.Wait()
}

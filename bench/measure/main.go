//go:build linux

// Command measure runs a program and writes what it and all its descendants used to a file:
//
//	measure REPORT CAP PROGRAM [ARG...]
//
// It is a process of its own because Linux starts a child's peak memory at its parent's, and the
// harness, which holds the server, is large.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// stragglers is how long the program's descendants may outlive it.
	stragglers = time.Second
	// maxMemory spares the machine a program whose memory grows with the square of its input.
	maxMemory = 2 << 30
)

func main() {
	report, argv := os.Args[1], os.Args[3:]
	limit, err := time.ParseDuration(os.Args[2])
	check(err)
	check(unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)) // so that orphans count too

	began := time.Now()
	pid, err := syscall.ForkExec(argv[0], argv, &syscall.ProcAttr{
		Env: os.Environ(), Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL},
	})
	check(err)
	stop := func() { _ = syscall.Kill(-pid, syscall.SIGKILL) }
	timer := time.AfterFunc(limit, stop)
	go func() {
		for range time.Tick(time.Second / 2) {
			if resident(pid) >= maxMemory {
				stop()
			}
		}
	}()
	var wall time.Duration
	var exit, status syscall.WaitStatus
	for {
		ended, err := syscall.Wait4(-1, &status, 0, nil)
		if ended == pid {
			wall, exit = time.Since(began), status
			timer.Reset(stragglers)
		} else if errors.Is(err, syscall.ECHILD) {
			break
		}
	}

	var used syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_CHILDREN, &used))
	cpu := time.Duration(used.Utime.Nano() + used.Stime.Nano())
	capped := exit.Signal() == syscall.SIGKILL && (wall >= limit || used.Maxrss<<10 >= maxMemory)
	check(os.WriteFile(report, fmt.Appendln(nil, wall.Seconds(), cpu.Seconds(), float64(used.Maxrss)/1024, capped, exit.ExitStatus()), 0o600))
}

func resident(pid int) int {
	var size, pages int
	statm, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	_, _ = fmt.Sscan(string(statm), &size, &pages) // a process that has ended has none
	return pages * os.Getpagesize()
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

//go:build linux

// Command measure runs a program and writes what it and all its descendants used to a file:
//
//	measure REPORT CAP PROGRAM [ARG...]
//
// It is a process of its own because Linux starts a child's peak memory at its parent's, and the
// harness, which holds the server, is large.
package main

import (
	"fmt"
	"log"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// stragglers is how long the program's descendants may outlive it.
const stragglers = time.Second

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
	timer := time.AfterFunc(limit, func() { _ = syscall.Kill(-pid, syscall.SIGKILL) })
	var wall time.Duration
	var exit, status syscall.WaitStatus
	for {
		ended, err := syscall.Wait4(-1, &status, 0, nil)
		if ended == pid {
			wall, exit = time.Since(began), status
			timer.Reset(stragglers)
		} else if err == syscall.ECHILD {
			break
		}
	}

	var used syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_CHILDREN, &used))
	cpu := time.Duration(used.Utime.Nano() + used.Stime.Nano())
	check(os.WriteFile(report, fmt.Appendln(nil, wall.Seconds(), cpu.Seconds(), float64(used.Maxrss)/1024, wall >= limit, exit.ExitStatus()), 0o600))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

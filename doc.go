// Package dolgo is the agent loop: ask the model, run the tools it asks for, append the results,
// repeat.
//
// An [Agent] is a [Model] with instructions and [Tool] values. It runs a [Session], which is an
// append-only log of [Event] values in a [Store]. Each step reads what the log says comes next,
// does that one thing and appends what happened, so stepping, resuming after a crash, forking,
// replaying and waiting for a person are all the same mechanism. The loop is in loop.go.
//
// Package provider gives models by name, sqlstore makes sessions durable, window keeps long runs
// inside the context window, and dolgotest has a scripted model for tests.
package dolgo

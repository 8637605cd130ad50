package cluster

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"

	"github.com/dolgo-agent/dolgo"
)

// A claim is what a node knows of its activity: Temporal gives it to no other node until a
// heartbeat timeout after the last heartbeat that it acknowledged.
type claim struct {
	ctx     context.Context
	end     context.CancelFunc
	node    *Node
	began   time.Time
	expires atomic.Int64 // as a time.Duration after began
	asked   atomic.Bool  // a request was made, so yielding would not go round in circles
}

type claimKey struct{}

func claimOf(ctx context.Context) *claim {
	c, _ := ctx.Value(claimKey{}).(*claim)
	return c
}

// claim sends an activity's heartbeats until release is called. The context ends when another
// node may have the activity, when that is cancelled and when the node closes.
func (n *Node) claim(ctx context.Context) (_ context.Context, release func()) {
	info := activity.GetInfo(ctx)
	c := &claim{node: n, began: time.Now()}
	c.ctx, c.end = context.WithCancel(context.WithValue(ctx, claimKey{}, c))
	closing := context.AfterFunc(n.open, c.end)
	expiry := time.AfterFunc(info.HeartbeatTimeout, c.end)

	// activity.RecordHeartbeat would not tell when Temporal last heard, and gives up on one slow reply.
	beat := func() (heard bool) {
		sent := time.Since(c.began)
		err := n.temporal.RecordActivityHeartbeat(c.ctx, info.TaskToken)
		if _, gone := errors.AsType[*serviceerror.NotFound](err); gone || temporal.IsCanceledError(err) {
			c.end()
		} else if err == nil {
			c.expires.Store(int64(sent + info.HeartbeatTimeout))
			expiry.Reset(sent + info.HeartbeatTimeout - time.Since(c.began))
		}
		return err == nil
	}
	// The task may have lain in a socket while the process was frozen, so having it proves nothing.
	for !beat() && sleep(c.ctx, retryEvery) {
	}
	go func() {
		for sleep(c.ctx, info.HeartbeatTimeout/3) {
			beat()
		}
	}()
	return c.ctx, func() {
		c.end()
		closing()
		expiry.Stop()
	}
}

// holds reads the clock itself, because a process that wakes from a pause runs before its timers do.
func (c *claim) holds() bool {
	return c.ctx.Err() == nil && time.Since(c.began) < time.Duration(c.expires.Load())
}

// shouldYield reports whether the activity should end where that loses nothing: for the node to
// leave, or for the workflow to have the chance to continue as new.
func (c *claim) shouldYield() bool {
	return c.node.active.Err() != nil || c.asked.Load() && time.Since(c.began) > c.node.config.stretch
}

// suspend ends the activity, and waits until that has reached ctx, which is one of its runs'.
func (c *claim) suspend(ctx context.Context) {
	c.end()
	<-ctx.Done()
}

// Guard keeps an agent from starting a call or a request on a node that has lost the session. A
// [Node] guards the agents that it runs, but cannot reach inside their tools: guard a subagent
// yourself, after giving it its other middleware.
func Guard(agent dolgo.Agent) dolgo.Agent {
	agent.AroundTool = append(slices.Clip(agent.AroundTool), guardCall)
	agent.AroundModel = slices.Insert(slices.Clone(agent.AroundModel), 0, guardRequest)
	return agent
}

func guardCall(next dolgo.ToolFunc) dolgo.ToolFunc {
	return func(ctx context.Context, call dolgo.Call) (dolgo.Output, error) {
		if c := claimOf(ctx); c != nil && !c.holds() {
			c.suspend(ctx)
			return dolgo.Output{}, ctx.Err()
		}
		return next(ctx, call)
	}
}

func guardRequest(next dolgo.ModelFunc) dolgo.ModelFunc {
	return func(ctx context.Context, req *dolgo.Request) (*dolgo.Reply, error) {
		c := claimOf(ctx)
		if c == nil {
			return next(ctx, req)
		}
		// A subagent never yields, since other calls may be running beside it.
		if !c.holds() || c.shouldYield() && dolgo.InvocationFrom(ctx) == nil {
			c.suspend(ctx)
			return nil, dolgo.ErrRebuild
		}
		if req.Turn > 0 { // a summary is of use only with the request after it
			defer c.asked.Store(true)
		}
		return next(ctx, req)
	}
}

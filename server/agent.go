package server

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/dolgo-agent/dolgo"
)

// agent returns the session's agent or, if three tries give none, one that ends the prompt.
func (s *Server) agent(ctx context.Context, session *dolgo.Session) dolgo.Agent {
	for _, wait := range []time.Duration{200 * time.Millisecond, time.Second, 0} {
		agent, err := s.build(ctx, session.Info())
		if err == nil {
			return withChatSchema(agent, session)
		}
		s.log.Error("cannot set up the agent", "session", session.ID(), "error", err)
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return standIn(session) // which is suspended before its first step
		}
	}
	return standIn(session)
}

func (s *Server) build(ctx context.Context, info dolgo.SessionInfo) (agent dolgo.Agent, err error) {
	defer s.contain(info.ID, &err)
	if agent, err = s.config.Agent(ctx, info); err != nil {
		return agent, err
	}
	return agent, agent.Check()
}

// The cause stays in the log, since it may name paths and settings that are not the user's to see.
const agentBroken = "the server cannot run the agent; its log says why"

// standIn returns an agent that refuses every call and fails every request. It has the session's
// setup, so the history and the prompt cache are as they were when the real agent is back.
func standIn(session *dolgo.Session) dolgo.Agent {
	setup := session.Request().Setup
	agent := dolgo.Agent{Model: brokenModel(setup.Model), System: setup.System, Sampling: setup.Sampling, Schema: setup.Schema}
	refuse := func(context.Context, json.RawMessage) (dolgo.Output, error) {
		return dolgo.Output{}, dolgo.Decline("Not run: " + agentBroken)
	}
	for _, spec := range setup.Tools {
		agent.Tools = append(agent.Tools, dolgo.RawTool(spec.Name, spec.Description, spec.Schema, refuse))
	}
	return agent
}

func isStandIn(agent dolgo.Agent) bool {
	_, is := agent.Model.(brokenModel)
	return is
}

type brokenModel string

func (m brokenModel) Info() dolgo.ModelInfo { return dolgo.ModelInfo{Name: string(m)} }

func (brokenModel) Generate(context.Context, *dolgo.Request) (*dolgo.Reply, error) {
	return nil, errors.New(agentBroken)
}

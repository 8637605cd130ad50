package dolgo_test

import (
	"context"
	"fmt"
	"log"

	"github.com/dolgo-agent/dolgo"
	"github.com/dolgo-agent/dolgo/dolgotest"
)

// The examples use a scripted model. A real one comes from provider.Open.

type weatherQuery struct {
	City string `json:"city" jsonschema:"for example Seoul"`
}

func getWeather(_ context.Context, q weatherQuery) (string, error) { return "rain in " + q.City, nil }

func weatherAgent() dolgo.Agent {
	return dolgo.Agent{
		Model: dolgotest.NewModel(dolgotest.Use("get_weather", `{"city":"Seoul"}`), dolgotest.Say("Take an umbrella.")),
		Tools: []dolgo.Tool{dolgo.NewTool("get_weather", "Current weather in a city.", getWeather)},
	}
}

func Example() {
	agent := dolgo.Agent{
		Model:  dolgotest.NewModel(dolgotest.Use("get_weather", `{"city":"Seoul"}`), dolgotest.Say("Take an umbrella.")),
		System: "Answer in one sentence.",
		Tools:  []dolgo.Tool{dolgo.NewTool("get_weather", "Current weather in a city.", getWeather)},
	}
	result, err := agent.Run(context.Background(), dolgo.NewSession(), "Do I need an umbrella?")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Text, result.Turns)
	// Output: Take an umbrella. 2
}

func ExampleNewTool() {
	tool := dolgo.NewTool("get_weather", "Current weather in a city.", getWeather)
	tool.ReadOnly = true
	fmt.Println(string(tool.Schema))
	// Output: {"type":"object","properties":{"city":{"type":"string","description":"for example Seoul"}},"required":["city"],"additionalProperties":false}
}

func ExampleAgent_Stream() {
	for event, err := range weatherAgent().Stream(context.Background(), nil, "Do I need an umbrella?") {
		if err != nil {
			log.Fatal(err)
		}
		switch event.Type {
		case dolgo.EventToolResult:
			fmt.Printf("[%s: %s]\n", event.ToolResult.Name, event.ToolResult.Text)
		case dolgo.EventDelta:
			fmt.Print(event.Text)
		}
	}
	// Output:
	// [get_weather: rain in Seoul]
	// Take an umbrella.
}

func ExampleAgent_Step() {
	ctx, agent, session := context.Background(), weatherAgent(), dolgo.NewSession()
	err := session.Send(ctx, "Do I need an umbrella?")
	for more := true; more && err == nil; {
		more, err = agent.Step(ctx, session)
	}
	events, _ := session.Events(ctx)
	for _, event := range events {
		fmt.Println(event.Seq, event.Type)
	}
	// Output:
	// 1 input
	// 2 setup
	// 3 reply
	// 4 tool_start
	// 5 tool_result
	// 6 reply
	// 7 result
}

func ExampleAgent_Resume() {
	ctx, agent, session := context.Background(), weatherAgent(), dolgo.NewSession()
	agent.Limits.Turns = 1
	result, err := agent.Run(ctx, session, "Do I need an umbrella?")
	if err != nil {
		fmt.Println("stopped:", result.Reason)
		result, _ = agent.Resume(ctx, session)
	}
	fmt.Println(result.Text)
	// Output:
	// stopped: max_turns
	// Take an umbrella.
}

func ExampleSession_Approve() {
	ctx, agent, session := context.Background(), weatherAgent(), dolgo.NewSession()
	agent.Permit = func(context.Context, dolgo.Tool, dolgo.Call) dolgo.Decision {
		return dolgo.Decision{Verdict: dolgo.Ask}
	}
	result, _ := agent.Run(ctx, session, "Do I need an umbrella?")
	for result.Reason == dolgo.ReasonWaiting {
		for _, q := range session.Pending() {
			fmt.Printf("allow %s %s\n", q.Call.Name, q.Call.Args)
			if err := session.Approve(ctx, dolgo.Approval{CallID: q.CallID, Allow: true}); err != nil {
				log.Fatal(err)
			}
		}
		result, _ = agent.Resume(ctx, session)
	}
	fmt.Println(result.Text)
	// Output:
	// allow get_weather {"city":"Seoul"}
	// Take an umbrella.
}

func ExampleRunAs() {
	type advice struct {
		Umbrella bool `json:"umbrella"`
	}
	agent := dolgo.Agent{Model: dolgotest.NewModel(dolgotest.Say(`{"umbrella":true}`))}
	answer, _, err := dolgo.RunAs[advice](context.Background(), agent, nil, "It is raining. What do I take?")
	fmt.Println(answer.Umbrella, err)
	// Output: true <nil>
}

func ExampleAgent_Tool() {
	planner := dolgo.Agent{
		Model: dolgotest.NewModel(dolgotest.Use("forecaster", `{"prompt":"Seoul today?"}`), dolgotest.Say("Visit a museum.")),
		Tools: []dolgo.Tool{weatherAgent().Tool("forecaster", "Answers questions about the weather.")},
	}
	result, err := planner.Run(context.Background(), nil, "Plan my day.")
	fmt.Println(result.Text, result.Turns, err)
	// Output: Visit a museum. 4 <nil>
}

func ExampleToolFunc() {
	agent := weatherAgent()
	agent.AroundTool = append(agent.AroundTool, func(next dolgo.ToolFunc) dolgo.ToolFunc {
		return func(ctx context.Context, call dolgo.Call) (dolgo.Output, error) {
			fmt.Printf("%s %s\n", call.Name, call.Args)
			return next(ctx, call)
		}
	})
	if _, err := agent.Run(context.Background(), nil, "Do I need an umbrella?"); err != nil {
		log.Fatal(err)
	}
	// Output: get_weather {"city":"Seoul"}
}

// Command toolserver is an MCP server on stdio that does next to nothing, so that a measurement
// shows its client's work. Its argument is the number of tools.
package main

import (
	"bufio"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/dolgo-agent/dolgo/bench/job"
)

func main() {
	tools := make([]string, job.Must(strconv.Atoi(os.Args[1])))
	for i := range tools {
		tools[i] = fmt.Sprintf(`{"name":"look_up_%d","description":"Volume %[1]d.%s","annotations":{"readOnlyHint":true},"inputSchema":%s}`,
			i, strings.Repeat(" "+job.Description, 8), job.Schema)
	}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		request := gjson.Parse(lines.Text())
		outcome := `"error":{"code":-32601,"message":"no such method"}`
		switch request.Get("method").Str {
		case "initialize":
			outcome = `"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"manual","version":"1"}}`
		case "tools/list":
			outcome = `"result":{"tools":[` + strings.Join(tools, ",") + `]}`
		case "tools/call":
			outcome = fmt.Sprintf(`"result":{"content":[{"type":"text","text":%q}]}`, job.Mark(int(request.Get("params.arguments.page").Int())))
		}
		if id := request.Get("id"); id.Exists() {
			fmt.Printf(`{"jsonrpc":"2.0","id":%s,%s}`+"\n", id.Raw, outcome)
		}
	}
}

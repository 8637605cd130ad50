package dolgo

import "time"

// A Reminder is a text that is to reach a session, as an [EventReminder], at a set time. Package
// tool/assistant makes and delivers reminders, and package sqlstore keeps them.
type Reminder struct {
	ID      string    `json:"id"`
	Owner   string    `json:"owner,omitempty"`
	Session string    `json:"session"`
	Text    string    `json:"text"`
	At      time.Time `json:"at"` // UTC, in whole microseconds
}

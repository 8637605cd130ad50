package cluster

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/dolgo-agent/dolgo"
)

const (
	sweepRemindersEvery = 30 * time.Second
	remindersPerSweep   = 1000
)

// A reminderTask is all that Temporal knows of a reminder. Its text and owner stay in the store.
type reminderTask struct {
	Reminder, Session string
	At                time.Time
	Heartbeat         time.Duration
}

// reminderWorkflow is a reminder's timer. That of a cancelled reminder fires too, to no effect.
func reminderWorkflow(ctx workflow.Context, task reminderTask) error {
	if err := workflow.Sleep(ctx, max(task.At.Sub(workflow.Now(ctx)), 0)); err != nil {
		return err
	}
	return execute(ctx, task.Heartbeat, deliverActivityName, task.Session, task.Reminder).Get(ctx, nil)
}

// deliver is the activity that ends a reminder, if it is still pending.
func (n *Node) deliver(ctx context.Context, session, id string) error {
	ctx, release := n.claim(ctx)
	defer release()
	info, err := n.config.Server.Store.Info(ctx, session)
	if errors.Is(err, dolgo.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	pending, err := n.config.Reminders.Store.Reminders(ctx, info.Owner)
	if i := slices.IndexFunc(pending, func(r dolgo.Reminder) bool { return r.ID == id }); i >= 0 {
		return n.config.Reminders.Deliver(ctx, pending[i])
	}
	return err
}

// startTimer does nothing if the reminder has a timer.
func (n *Node) startTimer(ctx context.Context, r dolgo.Reminder) error {
	ctx, cancel := context.WithTimeout(ctx, signalTimeout)
	defer cancel()
	task := reminderTask{Reminder: r.ID, Session: r.Session, At: r.At, Heartbeat: n.config.HeartbeatTimeout}
	// No session's id holds a colon.
	_, err := n.temporal.ExecuteWorkflow(ctx, n.startOptions("reminder:"+r.ID), reminderWorkflowName, task)
	return err
}

// onReminder never fails: the reminder is stored, so a sweep will find it.
func (n *Node) onReminder(ctx context.Context, r dolgo.Reminder) error {
	if err := n.startTimer(ctx, r); err != nil {
		n.log.Warn("a reminder's timer will be started later", "reminder", r.ID, "error", err)
	}
	return nil
}

// sweepReminders sees to it that the reminders that fall due soon have timers. One may have none
// because its node died, Temporal was down, or Temporal has lost its data.
func (n *Node) sweepReminders() {
	for wait := time.Duration(0); sleep(n.active, wait); wait = sweepRemindersEvery {
		if err := n.startTimers(time.Now().Add(2 * sweepRemindersEvery)); err != nil && n.active.Err() == nil {
			n.log.Warn("the reminders' timers could not be checked", "error", err)
		}
	}
}

func (n *Node) startTimers(until time.Time) error {
	next, err := n.config.Reminders.Store.NextReminders(n.active, remindersPerSweep)
	for i := 0; err == nil && i < len(next) && next[i].At.Before(until); i++ {
		err = n.startTimer(n.active, next[i])
	}
	return err
}

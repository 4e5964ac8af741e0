package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kubedry/kubedry/internal/render"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/ship"
	"github.com/kubedry/kubedry/internal/ship/history"
)

func newUndoCommand(con *console) *cobra.Command {
	s := newShipping(con)
	c := &cobra.Command{
		Use:   "undo ID",
		Short: "Revert a shipped change",
		Long: `Revert what a change altered, and nothing else.
The undo is checked, rehearsed, confirmed and watched like any change.
It uses the change's own context, unless --context names another for the same cluster.`,
		Example: "  kubedry undo 5f3a9c21",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("undo needs the ID of one change; kubedry history lists them")
			}
			return nil
		},
		ValidArgsFunction: completeInTurn(completeChangeIDs),
		RunE:              func(c *cobra.Command, args []string) error { return s.undo(c, args[0]) },
	}
	s.addTo(c)
	return c
}

func (s *shipping) undo(c *cobra.Command, id string) error {
	if err := s.parse(c); err != nil {
		return err
	}
	ctx := c.Context()
	past, err := history.At(home()).Open(id)
	if err != nil {
		return err
	}
	defer past.Close()
	undo, err := ship.NewUndo(past)
	if err != nil {
		return err
	}
	if undo == nil {
		return s.reportNothingToUndo(past.Shipment)
	}
	if *s.source.connection.Context == "" {
		*s.source.connection.Context = past.Where.Context
	}
	options, err := s.shipOptions(ctx)
	if err != nil {
		return err
	}
	record, err := undo.Ship(ctx, options)
	if err != nil {
		return err
	}
	s.conclude(record)
	return nil
}

func (s *shipping) reportNothingToUndo(record report.Shipment) error {
	result := render.Shipment(record)
	if !s.report.isText() {
		return s.report.write(s.con, result)
	}
	_, err := fmt.Fprintf(s.con.Out, "Change %s is %s, and there is nothing to take back.\n",
		record.ID, render.StateLabel(record.State))
	return errors.Join(s.report.writeFiles(result), err)
}

package e2e

import (
	"context"
	"fmt"
	"os"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/change/fault"
	"github.com/kubedry/kubedry/internal/cluster/source"
	"github.com/kubedry/kubedry/internal/rehearse"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/twin"
)

// sequence CHANGE... rehearses changes as one sequence in the built-in cluster, and prints the outcome and a digest.
// Each change is the arguments of a kubectl command, or "what-if FAULT TARGET".
func sequence() {
	if twin.IsChild() {
		kubedry()
	}
	ctx := context.Background()
	var request rehearse.Request
	for _, line := range os.Args[1:] {
		var part rehearse.ChangeSpec
		if args := strings.Fields(line); args[0] == "what-if" {
			named := must(must(fault.Load(ctx)).Named(args[1]))
			part.Fault = &fault.WhatIf{Fault: named, Selection: fault.Selection{Target: args[2]}}
		} else {
			part.Kubectl = new(must(parseKubectl(ctx, metav1.NamespaceDefault, nil, args)))
		}
		request.Change.Sequence = append(request.Change.Sequence, part)
	}
	options := twin.Options{Home: os.Getenv("KUBEDRY_HOME")}
	options.StartFrom(source.Source{Name: source.LabName})
	outcome := must(rehearse.Run(ctx, options, request, report.Policy{FailOn: report.Error}))
	fmt.Println(outcomeOf(outcome.Report))
	fmt.Print(digest(outcome.Report))
}

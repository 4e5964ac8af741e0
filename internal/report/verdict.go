package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kubedry/kubedry/internal/kube"
)

// Code is the kind of a finding.
type Code string

// These are the codes that several rules or packages share. docs/findings.md says when each is an error.
// A rule may define a code in its own file. rules.Codes lists them all.
const (
	Rejected         Code = "Rejected"
	PodStorm         Code = "PodStorm"
	RolloutStuck     Code = "RolloutStuck"
	CrashLoop        Code = "CrashLoop"
	JobFailed        Code = "JobFailed"
	Outage           Code = "Outage"
	Unreachable      Code = "Unreachable"
	AccessLost       Code = "AccessLost"
	CapacityLoss     Code = "CapacityLoss"
	DrainBlocked     Code = "DrainBlocked"
	DataLoss         Code = "DataLoss"
	Collateral       Code = "Collateral"
	AutoscalerBroken Code = "AutoscalerBroken"
	DeletionStuck    Code = "DeletionStuck"
	Latent           Code = "Latent"
)

// causesFirst orders the codes above, so that a report shows a cause before its effects.
var causesFirst = []Code{
	Rejected, AccessLost, PodStorm, RolloutStuck, CrashLoop, JobFailed, Outage, Unreachable, CapacityLoss,
	DrainBlocked, DataLoss, Collateral, AutoscalerBroken, DeletionStuck, Latent,
}

// Compare orders codes as a report does. Codes that a rule defines for itself come last, by name.
func (c Code) Compare(other Code) int {
	rank := func(code Code) int {
		if i := slices.Index(causesFirst, code); i >= 0 {
			return i
		}
		return len(causesFirst)
	}
	return cmp.Or(cmp.Compare(rank(c), rank(other)), cmp.Compare(c, other))
}

// Severity is how much a finding counts.
type Severity string

// These are the severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Verdict is the answer to a rehearsal.
type Verdict string

// These are the verdicts.
const (
	Safe    Verdict = "safe"
	Unsafe  Verdict = "unsafe"
	Unknown Verdict = "unknown"
)

// BlindSpotCode takes the place of a finding's code in an allowance for blind spots. No finding has it.
const BlindSpotCode Code = "Unknown"

// Allowance accepts the findings of a code, or the decisive blind spots, about one object or about any.
type Allowance struct {
	Code Code
	// Path is NAMESPACE/NAME, or NAME for a cluster-scoped object. Empty means any.
	Path string
	// Because is the reason for the allowance, if one was given.
	Because string
}

// ParseAllowance reads CODE[:NAMESPACE/NAME], where CODE is one of codes or BlindSpotCode.
func ParseAllowance(text string, codes []Code) (Allowance, error) {
	code, path, scoped := strings.Cut(text, ":")
	if Code(code) != BlindSpotCode && !slices.Contains(codes, Code(code)) {
		return Allowance{}, fmt.Errorf("%q is not a finding code; the codes are %v, and %s for a blind spot",
			code, codes, BlindSpotCode)
	}
	path = strings.TrimPrefix(path, "/")
	if scoped && (path == "" || strings.HasSuffix(path, "/") || strings.Count(path, "/") > 1) {
		return Allowance{}, fmt.Errorf("%q is not CODE[:NAMESPACE/NAME]", text)
	}
	return Allowance{Code: Code(code), Path: path}, nil
}

// Policy has the user's choices that decide a verdict.
type Policy struct {
	// FailOn is the least severity that makes a change unsafe.
	FailOn Severity
	Allow  []Allowance
}

// Allows reports whether an allowance covers f, and for what reason.
func (p Policy) Allows(f Finding) (allowed bool, because string) { return p.covers(f.Code, f.Object) }

// covers reports whether any allowance is for a code and an object. It returns the first reason that one of them has.
func (p Policy) covers(code Code, object kube.Ref) (allowed bool, because string) {
	for _, a := range p.Allow {
		if a.Code == code && (a.Path == "" || a.Path == object.Path()) {
			allowed, because = true, cmp.Or(because, a.Because)
		}
	}
	return allowed, because
}

// Decide sets the verdict of r, marks its allowed findings and blind spots, and puts the blind spots that
// matter most first. Unsafe outranks unknown.
func (p Policy) Decide(r *Report) {
	r.Verdict = Safe
	r.BlindSpots = slices.Clone(r.BlindSpots)
	for i := range r.BlindSpots {
		b := &r.BlindSpots[i]
		if b.Decisive {
			b.Allowed, b.Because = p.covers(BlindSpotCode, b.Object)
		}
		if b.Decides() {
			r.Verdict = Unknown
		}
	}
	sortBlindSpots(r.BlindSpots)
	for i := range r.Findings {
		f := &r.Findings[i]
		f.Allowed, f.Because = p.Allows(*f)
		if p.Fails(*f) {
			r.Verdict = Unsafe
		}
	}
}

// Fails reports whether a finding that Decide has marked makes the verdict unsafe.
func (p Policy) Fails(f Finding) bool {
	return !f.Allowed && (f.Severity == Error || p.FailOn == Warning)
}

// sortBlindSpots puts first those that decide the verdict, and then those that would if they were not allowed.
func sortBlindSpots(spots []BlindSpot) {
	rank := func(b BlindSpot) int { return slices.Index([]bool{b.Decides(), b.Decisive, true}, true) }
	slices.SortStableFunc(spots, func(a, b BlindSpot) int { return rank(a) - rank(b) })
}

package report

// Fix is an addition to an unsafe change with which its rehearsal was safe. It has a patch, commands, or both.
type Fix struct {
	Summary string `json:"summary"`
	// Patch is a unified diff of the user's files, for git apply.
	Patch string `json:"patch,omitempty"`
	// Directory is where to apply the patch, from the working directory. It is absent if that is the place.
	Directory string `json:"directory,omitempty"`
	// Commands are for a shell, and are to be run in order before the change.
	Commands []string `json:"commands,omitempty"`
	// Findings has the warnings and the allowed findings that remain with the fix.
	Findings []Finding `json:"findings"`
}

// FixSearch says what was tried to find a fix.
type FixSearch struct {
	Summary string       `json:"summary"`
	Tried   []FixAttempt `json:"tried"`
}

// FixAttempt is a candidate for a fix, and what came of it.
type FixAttempt struct {
	Summary string `json:"summary"`
	// Verdict is absent if the candidate could not be rehearsed.
	Verdict Verdict `json:"verdict,omitempty"`
	// Result says why the candidate is the fix, or is not.
	Result string `json:"result"`
}

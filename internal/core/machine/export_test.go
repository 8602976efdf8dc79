package machine

// RoutineNames lists the names under which snapshots hold routines.
func RoutineNames() (names []string) {
	for _, r := range routines {
		names = append(names, r.name)
	}
	return names
}

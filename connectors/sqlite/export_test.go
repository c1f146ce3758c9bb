package sqlite

// These serve the tests that copy through the engine, which imports this package.
var (
	NewFile, NewPath   = newFile, newPath
	Query, FilesBeside = query, filesBeside
	Series             = series
	Equal              = equal[string]
)

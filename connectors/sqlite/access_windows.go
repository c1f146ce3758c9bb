package sqlite

import "os"

// mayWrite sees only a file's read-only attribute.
func mayWrite(path string) bool {
	info, err := os.Stat(path)
	return err == nil && (info.IsDir() || info.Mode()&0o200 != 0)
}

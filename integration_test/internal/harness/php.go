package harness

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// InstallPHP writes dir/vendor/autoload.php, which loads dueq's package as Composer would, and then
// runs more code. root is the module's.
func InstallPHP(root, dir, more string) error {
	const autoload = `<?php
spl_autoload_register(function ($class) {
    str_starts_with($class, 'Dueq\\') && require __DIR__ . '/dueq/' . strtr(substr($class, 5), '\\', '/') . '.php';
});
%s
`
	return errors.Join(
		os.CopyFS(filepath.Join(dir, "vendor", "dueq"), os.DirFS(filepath.Join(root, "jobs", "php", "src"))),
		os.WriteFile(filepath.Join(dir, "vendor", "autoload.php"), fmt.Appendf(nil, autoload, more), 0o600),
	)
}

package languages

import (
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// copyPackage copies a package out of the checkout, since the tools that build one write beside it.
func (s *shop) copyPackage(name string) string {
	dir := filepath.Join(s.t.TempDir(), name)
	s.must(os.CopyFS(dir, os.DirFS("../../jobs/"+name)))
	return dir
}

func (s *shop) needComposer() {
	s.need("PHP 8.1 and Composer (apt install php-cli php-zip composer)", `php -r 'exit(PHP_VERSION_ID < 80100 || !class_exists("ZipArchive") ? 1 : 0);' && command -v composer`)
	s.setenv("COMPOSER_HOME="+s.t.TempDir(), "COMPOSER_DISABLE_NETWORK=1", "COMPOSER_NO_INTERACTION=1", "COMPOSER_NO_AUDIT=1", "COMPOSER_ALLOW_SUPERUSER=1")
	s.sh(`echo '{"repositories": {"packagist.org": false}}' > composer.json`)
}

// installPHP installs the package from a path, by the manual's commands.
func (s *shop) installPHP() {
	s.t.Helper()
	s.needComposer()
	s.sh("composer config repositories.dueq path " + s.copyPackage("php") + " && COMPOSER_MIRROR_PATH_REPOS=1 composer require dueq/dueq")
}

// python is the first Python that has what the tests need.
var python = sync.OnceValue(func() string {
	for _, command := range []string{"python3", "/usr/bin/python3"} {
		if exec.Command(command, "-c", "import sys, setuptools, pip, wheel, build, pymysql, psycopg2; sys.exit(sys.version_info < (3, 10))").Run() == nil {
			return command
		}
	}
	return "false"
})

const pipInstall = " -m pip install --no-index --no-build-isolation --target lib "

func (s *shop) needPython() {
	s.need("Python 3.10 (apt install python3-pip python3-wheel python3-build python3-pymysql python3-psycopg2)", python()+" -V")
	s.setenv("PYTHONPATH=lib")
}

func (s *shop) installPython() {
	s.t.Helper()
	s.needPython()
	s.sh(python() + pipInstall + s.copyPackage("python"))
}

func TestPHPInstallsFromAnArchive(t *testing.T) {
	s := newShop(t, "php")
	s.needComposer()
	s.sh(`composer archive --working-dir ` + s.copyPackage("php") + ` --format zip --dir "$PWD/packages"`)
	s.sh("composer config repositories.dueq artifact packages && composer require dueq/dueq")
	s.same("the calls", s.sh("php calls.php fake"), callsGive)
}

func TestPythonInstallsFromAnArchive(t *testing.T) {
	s := newShop(t, "python")
	s.needPython()
	s.sh(python() + " -m build --no-isolation --outdir dist " + s.copyPackage("python"))
	for _, archive := range []string{"dist/*.whl", "dist/*.tar.gz"} {
		s.sh("rm -rf lib && " + python() + pipInstall + archive + " && test -f lib/dueq/py.typed")
		s.same("the calls", s.sh(python()+" calls.py fake"), callsGive)
	}
}

func TestThePHPHasATypeOnEverything(t *testing.T) {
	s := newShop(t, "php")
	s.needLaravel()
	s.needSymfony()
	s.installPHP()
	s.same("without a type", s.sh("php types.php"), "none")
}

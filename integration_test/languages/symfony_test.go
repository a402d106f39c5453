package languages

import (
	"strings"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/testkit/testsql"
	"github.com/dueq-go/dueq/jobs"
)

func (s *shop) needSymfony() {
	s.need("Symfony (apt install php-symfony-framework-bundle php-symfony-messenger php-symfony-yaml php-mysql)",
		`php -r 'foreach (["Bundle/FrameworkBundle", "Component/Messenger", "Component/Yaml"] as $p) require "Symfony/$p/autoload.php";' && php --ri pdo_mysql`)
}

func TestMessengerRunsOnDueq(t *testing.T) {
	s := newShop(t, "symfony")
	s.needSymfony()
	s.installPHP()
	s.useDatabase(testsql.Start(t, false))
	s.sh("mkdir config && php console.php cache:warmup")
	s.run("outbox: {dsn: '${DB_URL}'}\nqueues: {orders: {exec: 'php console.php messenger:consume orders', resident: true, concurrency: 2}}")
	order := func(queue, key string) jobs.Ref { return jobs.Ref{Queue: queue, Kind: `App\CloseOrder`, Key: key} }

	began := time.Now()
	for _, message := range []string{
		"bus delayed done 1500", "bus delayed done 0", "bus paid done 600000", "bus once once 0", "bus throw throw 0", "bus fail fail 0",
		"rollback never done 0", "commit outbox done 0",
	} {
		s.sh("php console.php send " + message)
	}
	if due := time.Until(s.awaitJob(order("orders", "paid"), jobs.Scheduled).Due); due > 10*time.Minute || due < 5*time.Minute {
		t.Errorf("a delay of ten minutes is due in %v", due)
	}
	s.same("the cancel", s.sh(`php -r 'require "vendor/autoload.php"; echo (new Dueq\Client())->cancel("App\CloseOrder", "paid")->found;'`), "1")
	s.awaitNoted("delayed", "mail close")
	if waited := time.Since(began); waited < 1500*time.Millisecond {
		t.Errorf("the delayed message was handled after %v", waited)
	}
	// A handler that has succeeded does not run again.
	for key, want := range map[string]string{"once": "mail close close", "throw": "mail close close close", "fail": "mail close", "outbox": "mail close"} {
		s.awaitNoted(key, want)
	}
	s.awaitJob(order("orders", "once"), "")
	for key, want := range map[string]string{"throw": "银行 is away", "fail": "no such order"} {
		if dead := s.awaitJob(order("orders", key), jobs.Dead); !strings.Contains(dead.Error, want) {
			t.Errorf("%s died of %s", key, dead.Error)
		}
		s.awaitJob(order("failed", key), jobs.Ready)
	}
	s.same("what ran", s.noted("never")+s.noted("paid")+s.noted("throw"), "mail close close close")
}

package languages

import (
	"strings"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/internal/testkit/testsql"
	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/jobs"
)

func (s *shop) needLaravel() {
	s.need("Laravel (apt install php-laravel-framework php-mysql)", `php -r 'require "Illuminate/autoload.php";' && php --ri pdo_mysql`)
}

// laravelShop has the manual's file, with an outbox.
func laravelShop(t *testing.T) (*shop, *testsql.Database) {
	s := newShop(t, "laravel")
	s.needLaravel()
	s.installPHP()
	db := s.useDatabase(testsql.Start(t, false))
	db.Exec("CREATE TABLE failed_jobs (id SERIAL, uuid VARCHAR(255) UNIQUE, connection TEXT, queue TEXT, payload LONGTEXT, exception LONGTEXT, failed_at DATETIME) CHARSET utf8mb4")
	s.setenv("QUEUE_CONNECTION=dueq")
	s.sh("php artisan package:discover")
	s.run("outbox: {dsn: '${DB_URL}'}\nqueues: {default: {exec: 'php artisan queue:work', resident: true, concurrency: 2}}")
	return s, db
}

// artisan runs code in the application.
func (s *shop) artisan(code string) string {
	s.t.Helper()
	return s.sh("php artisan do " + textfmt.ShellQuote(code))
}

func closeOrder(key string) jobs.Ref {
	return jobs.Ref{Queue: "default", Kind: `App\CloseOrder`, Key: key}
}

func TestLaravelsJobsWorkUnchanged(t *testing.T) {
	s, db := laravelShop(t)
	began := time.Now()
	s.artisan(`
		Plain::dispatch("delayed")->delay(now()->addSeconds(2));
		Plain::dispatch("backoff", "throw", 3, [0, 2]);
		Plain::dispatch("release", "release", 2);
		Plain::dispatch("once", "throw");
		Plain::dispatch("fail", "fail", 5);
		Plain::dispatch("delete", "delete", 5);
		Plain::dispatch("timeout", "hang", 2, 0, 1);
		Plain::dispatch("exit", "exit", 1);
		Plain::dispatch("inner", "inner");
		Bus::chain([new Plain("chain"), new Plain("chain"), new Plain("chain", "throw"), new Plain("never")])->dispatch();
		DB::transaction(fn () => Plain::dispatch("committed")->afterCommit());
		DB::beginTransaction();
		Plain::dispatch("never")->afterCommit();
		DB::rollBack()`)
	s.awaitNoted("delayed", "1")
	if waited := time.Since(began); waited < 2*time.Second {
		t.Errorf("the delayed job ran after %v", waited)
	}
	for key, want := range map[string]string{
		"backoff": "1 2 3 failed", "release": "1 released 2", "once": "1 failed", "fail": "1 failed", "delete": "1 deleted",
		"timeout": "1 2 failed", "exit": "1 failed", "inner": "1 after", "inner-sync": "1", "inner-queued": "1",
		"chain": "1 1 1 failed", "committed": "1",
	} {
		s.awaitNoted(key, want)
	}
	testredis.Eventually(t, "the queue is empty", func() bool { return s.artisan(`return Queue::size()`) == "0" })
	s.same("never", s.noted("never"), "")
	s.same("failed_jobs", db.Text("SELECT COUNT(*) FROM failed_jobs"), "6")
	if got := s.dueq("job", "errors"); !strings.Contains(got, "银行 is away") || !strings.Contains(got, "no such order") {
		t.Error(got)
	}
}

func TestLaravelsJobsGainKeys(t *testing.T) {
	s, db := laravelShop(t)
	s.artisan(`foreach ([1042, 1042, 1043] as $id) CloseOrder::dispatch($id)->delay(600)`)
	s.same("the group", s.awaitJob(closeOrder("1042"), jobs.Scheduled).Group, "customer-7")
	s.same("the changes", s.artisan(`return json_encode([Queue::size(), Dueq::cancel(CloseOrder::class, 1043)->found, Dueq::postpone(CloseOrder::class, 1042, 0)->found])`), "[2,true,true]")
	s.awaitNoted("1042", "1")
	s.awaitJob(closeOrder("1043"), "")

	s.artisan(`CloseOrder::dispatch("next", "next"); CloseOrder::dispatch("mended", "mended")`)
	s.awaitNoted("next", "1 1")
	s.awaitJob(closeOrder("mended"), jobs.Dead)
	testredis.Eventually(t, "it is in failed_jobs", func() bool { return db.Text("SELECT COUNT(*) FROM failed_jobs") == "1" })
	s.sh("touch mended && php artisan queue:retry all && php artisan queue:restart")
	s.awaitNoted("mended", "1 failed 1")

	s.setenv("DUEQ_OUTBOX=true", "DUEQ_URL=http://127.0.0.1:1")
	s.artisan(`
		DB::beginTransaction();
		CloseOrder::dispatch("never");
		DB::rollBack();
		DB::transaction(function () {
			CloseOrder::dispatch("paid")->delay(600);
			Dueq::cancel(CloseOrder::class, "paid");
			CloseOrder::dispatch("outbox")->afterCommit();
		})`)
	s.awaitNoted("outbox", "1")
	s.awaitJob(closeOrder("paid"), "")
	s.same("never", s.noted("never"), "")
	s.same("the fake", s.artisan(`$fake = Dueq::fake(); CloseOrder::dispatch(7)->delay(600); return $fake->get(CloseOrder::class, 7)["in"]`), "600")
}

func TestAKeyLosesNoneOfLaravelsWork(t *testing.T) {
	s, db := laravelShop(t)
	db.Exec("CREATE TABLE job_batches (id VARCHAR(255), name TEXT, total_jobs INT, pending_jobs INT, failed_jobs INT, failed_job_ids TEXT, options TEXT, cancelled_at INT, created_at INT, finished_at INT)")
	s.artisan(`
		CloseOrder::dispatch("held")->delay(600);
		Bus::chain([new Plain("chain"), new CloseOrder("held"), new Plain("chain")])->dispatch();
		Bus::batch([new CloseOrder("held")])->dispatch();
		Remind::dispatch("unique")->delay(600);
		Dueq::cancel(Remind::class, "unique");
		Remind::dispatch("unique");
		Renew::dispatch("first", "mended");
		Renew::dispatch("second")`)
	for key, want := range map[string]string{"chain": "1 1", "held": "1 1", "unique": "1", "first": "1 failed"} {
		s.awaitNoted(key, want)
	}
	testredis.Eventually(t, "the batch has ended", func() bool { return db.Text("SELECT COUNT(finished_at) FROM job_batches") == "1" })

	s.awaitJob(jobs.Ref{Queue: "default", Kind: `App\Renew`, Key: "first"}, jobs.Dead)
	s.sh("touch mended && php artisan queue:retry all")
	s.awaitNoted("second", "1")
	s.same("the order", s.sh("tail -2 log"), "first 1\nsecond 1")

	s.artisan(`CloseOrder::dispatch("newer", "throw")`)
	s.awaitJob(closeOrder("newer"), jobs.Dead)
	s.artisan(`CloseOrder::dispatch("newer")->delay(600)`)
	if said := s.sh("! php artisan queue:retry all"); !strings.Contains(said, "newer job") {
		t.Error(said)
	}
	s.same("failed_jobs", db.Text("SELECT COUNT(*) FROM failed_jobs"), "1")
}

func TestLaravelInTrouble(t *testing.T) {
	s, _ := laravelShop(t)
	s.artisan(`CloseOrder::dispatch("garbled", "garbled")`) // which failed_jobs cannot hold
	s.awaitJob(closeOrder("garbled"), jobs.Dead)
	s.same("the job", s.noted("garbled"), "1 failed")

	s.artisan(`touch("storage/framework/down"); CloseOrder::dispatch("cancelled"); CloseOrder::dispatch("kept")`)
	for info := (jobs.Info{}); time.Until(info.Due) < 3*time.Second; {
		info = s.awaitJob(closeOrder("cancelled"), jobs.Scheduled)
	}
	cancelled, err := s.client.Cancel(s.ctx, closeOrder("cancelled"))
	s.must(err)
	s.same("while it is down", s.noted("kept"), "")
	s.sh("rm storage/framework/down")
	s.awaitNoted("kept", "1")
	if !cancelled.Found || s.noted("cancelled") != "" {
		t.Errorf("the cancel gave %+v, and the job noted %q", cancelled, s.noted("cancelled"))
	}
}

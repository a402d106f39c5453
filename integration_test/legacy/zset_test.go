package legacy

import (
	"encoding/json"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

func forEachZset(t *testing.T, test func(*testing.T, *phpShop)) {
	t.Parallel()
	for _, system := range zsetSystems {
		t.Run(system.name, func(t *testing.T) {
			t.Parallel()
			test(t, newPHPShop(t, system))
		})
	}
}

func TestEachMemberIsHandledOnce(t *testing.T) {
	forEachZset(t, func(t *testing.T, s *phpShop) {
		want := s.produce("add:0:15:-60")
		s.produce("add:100:105:600")

		relay, _ := s.commands()
		var preview struct{ Members, Due int }
		s.must(json.Unmarshal([]byte(s.run(append(relay, "--dry-run", "--json")...)), &preview))
		if preview.Members != 20 || preview.Due != 15 || len(s.members()) != 20 {
			t.Fatalf("the dry run counts %+v and leaves %d members, want 15 due of 20", preview, len(s.members()))
		}

		s.deploy()
		want = append(want, s.produce("add:15:25:0", "add:25:35:1")...)
		s.settle(5)
		s.wantSame(s.handled(), want)
	})
}

func TestAKilledRelayLosesNoMember(t *testing.T) {
	forEachZset(t, func(t *testing.T, s *phpShop) {
		relays := s.deploy("--lease", "1s")
		want := s.produce("add:0:20:0", "add:20:30:1", "add:30:40:600")
		testredis.Eventually(t, "the relay has begun", func() bool { return len(s.members()) < len(want) })
		s.leading(relays).Kill()
		s.produce("add:30:40:0") // so these are the successor's, however late the kill came
		s.settle(0)
		// A kill between storing and removing may repeat a job.
		s.wantSame(slices.Compact(slices.Sorted(slices.Values(s.handled()))), want)
	})
}

func TestTheProducerStillCancelsAndPostpones(t *testing.T) {
	forEachZset(t, func(_ *testing.T, s *phpShop) {
		s.deploy()
		// Entry 0 is cancelled and 1 postponed. Once 2 has run, their first time has passed.
		added := s.produce("add:0:3:3", "pause", "remove:0:1", "add:1:2:600")
		s.settle(1)
		s.wantSame(s.handled(), added[2:3])

		s.produce("add:1:2:0")
		s.settle(0)
		s.wantSame(s.handled(), added[1:3])
	})
}

func TestSerializersAreSeenThroughAndMistakesBlockNothing(t *testing.T) {
	t.Parallel()
	s := newPHPShop(t, zsetSystems[0])
	want := s.produce("mistakes", "add:0:2:0", "serializer:PHP", "add:2:4:0", "serializer:JSON", "add:4:6:0")
	s.deploy()
	testredis.Eventually(t, "three mistakes are dead, the unlisted class waits, and the rest are done", func() bool {
		q := s.info()
		return q.Dead == 3 && q.Scheduled == 1 && q.Ready+q.Processing == 0 && len(s.members()) == 0
	})
	s.wantSame(s.handled(), want)
	dead := s.run("job", "list", "--queue", s.queue, "--state", "dead", "--json")
	for _, reason := range []string{"not encoded", "json_encode", "not UTF-8"} {
		if !strings.Contains(dead, reason) {
			t.Errorf("no dead job says %q:\n%s", reason, dead)
		}
	}
}

func TestCompressedMembersAreDeadWithAHint(t *testing.T) {
	t.Parallel()
	s := newPHPShop(t, zsetSystems[0])
	ways := []string{"LZF", "ZSTD", "LZ4"}
	for _, way := range ways {
		s.produce("compression:"+way, "add:0:20:0")
	}
	s.deploy()
	testredis.Eventually(t, "all are dead", func() bool { return s.info().Dead == 20*len(ways) })
	dead := s.run("job", "list", "--queue", s.queue, "--state", "dead", "--json")
	for _, way := range ways {
		if n := strings.Count(dead, "compressed with "+way); n != 20 {
			t.Errorf("%d dead jobs name %s, want 20", n, way)
		}
	}
}

func TestTheWayBackReturnsWaitingAndDeadJobs(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("redis-cli"); err != nil {
		testredis.Missing(t, "redis-cli (apt install redis-tools)")
	}
	s := newPHPShop(t, zsetSystems[slices.IndexFunc(zsetSystems, func(z zsetSystem) bool { return z.name == "text" })])
	s.produce("serializer:PHP", "add:0:2:0", "add:2:3:600") // which makes each payload differ from its member
	want := s.members()
	command, _ := s.commands()
	relay := s.start(command...)
	worker := s.start("worker", "--queue", s.queue, "--with-mover", "--min-backoff", "1h", "--exec", "grep -q 0 && exit 65")
	testredis.Eventually(t, "one job is dead and one waits for a retry", func() bool {
		q := s.info()
		return q.Dead == 1 && q.Scheduled == 1 && q.DueInMinute == 0
	})
	s.must(relay.Stop(s.ctx))
	s.must(worker.Stop(s.ctx))

	back := guideCommands(t, "The way back", 0)
	s.start(back[0]...)
	for _, args := range back[1:] {
		s.run(args...)
	}
	testredis.Eventually(t, "the queue is empty", func() bool {
		q := s.info()
		return q.Scheduled+q.Ready+q.Processing+q.Dead == 0
	})
	s.wantSame(s.members(), want)
}

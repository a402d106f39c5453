package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/jobs"
)

// completionTimeout is how long the tab key may wait for Redis.
const completionTimeout = time.Second

// loadCompletion is how each shell loads its script.
var loadCompletion = map[string]string{
	"bash":       "  source <(dueq completion bash)",
	"zsh":        "  source <(dueq completion zsh)",
	"fish":       "  dueq completion fish | source",
	"powershell": "  dueq completion powershell | Out-String | Invoke-Expression",
}

// addCompletion adds cobra's help and completion commands, with the examples that they lack, and
// sets up completion for every command. It goes by the names of flags and arguments, so a new
// command needs no completion code of its own.
func (a *app) addCompletion(root *cobra.Command) {
	a.registerCompletions(root)
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	help, _, _ := root.Find([]string{"help"})
	help.Example = "  dueq help job cancel"

	stock, _, _ := root.Find([]string{"completion"})
	for _, shell := range stock.Commands() {
		shell.Example = loadCompletion[shell.Name()]
	}
	root.RemoveCommand(stock)
	root.AddCommand(group("completion", "Print a script that completes commands in a shell", stock.Commands()...))
}

func (a *app) registerCompletions(cmd *cobra.Command) {
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if complete := a.completeFlag(f); complete != nil {
			_ = cmd.RegisterFlagCompletionFunc(f.Name, complete) // it fails only if the flag has its own
		}
	})
	if cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = a.completeArgument
	}
	for _, sub := range cmd.Commands() {
		a.registerCompletions(sub)
	}
}

func (a *app) completeFlag(f *pflag.Flag) cobra.CompletionFunc {
	if choice, ok := f.Value.(choiceValue); ok {
		return cobra.FixedCompletions(choice.choices, cobra.ShellCompDirectiveNoFileComp)
	}
	switch {
	case f.Name == "queue":
		return func(cmd *cobra.Command, _ []string, start string) ([]string, cobra.ShellCompDirective) {
			return a.completeFromRedis(cmd, start, queueNames)
		}
	case f.Value.Type() == "string", f.Value.Type() == "bool":
		return nil // it may be a file
	default:
		return cobra.NoFileCompletions
	}
}

func (a *app) completeArgument(cmd *cobra.Command, args []string, start string) ([]string, cobra.ShellCompDirective) {
	_, wanted, _ := strings.Cut(cmd.Use, " ")
	switch {
	case len(args) > 0:
	case strings.Contains(wanted, "FILE"):
		return nil, cobra.ShellCompDirectiveDefault
	case wanted == "QUEUE":
		return a.completeFromRedis(cmd, start, queueNames)
	case strings.HasPrefix(wanted, "NAME") && cmd.Parent().Name() == "cron":
		return a.completeFromRedis(cmd, start, func(ctx context.Context, c *jobs.Client) []string {
			return cronNames(ctx, c, cmd.Flag("queue").Value.String())
		})
	}
	return nil, cobra.ShellCompDirectiveNoFileComp
}

// completeFromRedis offers the names that begin with start. It is silent about any failure, and
// leaves out names with characters that are special in a shell.
func (a *app) completeFromRedis(cmd *cobra.Command, start string, names func(context.Context, *jobs.Client) []string) ([]string, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Root().Context(), completionTimeout)
	defer cancel()
	if applyEnv(cmd.Flags(), a.getenv) != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	c, err := jobs.Open(ctx, a.redisURL, a.config)
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	defer c.Close()
	var words []string
	if c.Ping(ctx) == nil {
		words = slices.DeleteFunc(names(ctx, c), func(name string) bool { return !strings.HasPrefix(name, start) || !textfmt.IsShellWord(name) })
	}
	return words, cobra.ShellCompDirectiveNoFileComp
}

func queueNames(ctx context.Context, c *jobs.Client) (names []string) {
	queues, _ := admin.New(c).Queues(ctx) // after a failure, the list is only shorter
	for _, q := range queues {
		names = append(names, q.Name)
	}
	return names
}

func cronNames(ctx context.Context, c *jobs.Client, queue string) (names []string) {
	page, _ := admin.New(c).Crons(ctx, "", 0) // after a failure, the list is only shorter
	for _, cron := range page.Crons {
		if cron.Job.Queue == queue {
			names = append(names, cron.Name)
		}
	}
	return names
}

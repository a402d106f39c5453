package yamlfile

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Sections are functions that read the values of certain keys. They take precedence over flags.
type Sections map[string]func(Node) error

// Fill reads a map whose keys are the names of flags or sections. A key that begins with "x-" is
// ignored, so that it can hold an anchor.
func (n Node) Fill(flags *pflag.FlagSet, sections Sections) error {
	return n.Each(func(entry Node) error {
		switch {
		case sections[entry.Key] != nil:
			return sections[entry.Key](entry)
		case flags.Lookup(entry.Key) != nil:
			return entry.setFlag(flags)
		case strings.HasPrefix(entry.Key, "x-"):
			return nil
		}
		known := slices.Collect(maps.Keys(sections))
		flags.VisitAll(func(f *pflag.Flag) { known = append(known, f.Name) })
		return entry.unknownKey(slices.Compact(slices.Sorted(slices.Values(known))))
	})
}

// booleans are the words for true and false, including the words of YAML 1.1.
var booleans = map[string]bool{"true": true, "yes": true, "on": true, "1": true, "false": false, "no": false, "off": false, "0": false}

// setFlag gives the node's value to the flag that its key names.
func (n Node) setFlag(flags *pflag.FlagSet) error {
	flag, items := flags.Lookup(n.Key), []Node{n}
	if _, isList := flag.Value.(pflag.SliceValue); isList {
		if items = n.Items(); len(items) == 0 {
			return n.Errorf("%s is an empty list: give a value, or leave the key out", n.Key)
		}
	}
	for _, item := range items {
		text, err := item.Text()
		if err != nil {
			return err
		}
		if flag.Value.Type() == "bool" {
			if isTrue, ok := booleans[strings.ToLower(text)]; !ok {
				return item.Errorf("%s takes true or false", n.Key)
			} else if !isTrue {
				continue // as if it were left out, since no such flag is true by default
			}
			text = "true"
		}
		if text == "" && n.Key != "payload" {
			return item.Errorf("%s is empty: give it a value, or leave the key out", n.Key)
		}
		if err := flag.Value.Set(text); err != nil {
			// The error may quote the value. Quote the file's text instead, which has no variable's content.
			return item.Errorf("%s: %s", n.Key, strings.ReplaceAll(err.Error(), `"`+text+`"`, `"`+item.value.Value+`"`))
		}
		flag.Changed = true
	}
	return nil
}

// plainKey matches a key that is safe to quote in an error. Any other key may be a misplaced secret.
var plainKey = regexp.MustCompile(`^[A-Za-z_ -]{1,20}$`)

func (n Node) unknownKey(known []string) error {
	name, _, hasColon := strings.Cut(n.Key, ":")
	if hasColon && slices.Contains(known, name) {
		return n.Errorf("put a space after %q", name+":")
	}
	what := "unknown key"
	if plainKey.MatchString(n.Key) {
		what += ` "` + n.Key + `"`
	}
	if near := Nearest(strings.TrimLeft(n.Key, "-"), known); near != "" {
		return n.Errorf("%s: did you mean %q?", what, near)
	}
	if isNull(n.value) {
		return n.Errorf("%s: here belong %s; within { }, a value with a comma needs quotes", what, strings.Join(known, ", "))
	}
	return n.Errorf("%s: here belong %s", what, strings.Join(known, ", "))
}

// Nearest returns the word that a text is likely a misspelling of, or "". It borrows cobra's
// suggestions for misspelt commands.
func Nearest(text string, words []string) string {
	const maxDistance, maxLength = 2, 40
	if len(text) > maxLength || text == "" {
		return ""
	}
	all := &cobra.Command{}
	for _, word := range words {
		all.AddCommand(&cobra.Command{Use: word, Run: func(*cobra.Command, []string) {}})
	}
	for all.SuggestionsMinimumDistance = range maxDistance + 1 {
		if near := all.SuggestionsFor(text); len(near) > 0 {
			return near[0]
		}
	}
	return ""
}

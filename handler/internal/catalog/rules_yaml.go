package catalog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"sluice/handler/internal/lake"
	"sluice/handler/internal/table"
)

// BadRules is the failure to understand rules.yaml. Uploads wait until it is fixed.
const BadRules table.Code = "bad-rules"

// MaxRulesBytes is the size of the largest rules.yaml.
const MaxRulesBytes = 256 << 10

// LoadRules reads the rules. A lake without the file has only the default rule.
func (c Catalog) LoadRules(ctx context.Context) (Rules, error) {
	rules := Rules{layout: c.Layout}
	file, info, err := c.Store.Open(ctx, c.Rules(), lake.Range{})
	if errors.Is(err, lake.ErrNotFound) {
		return rules, nil
	} else if err != nil {
		return rules, err
	}
	defer file.Close()
	if info.Size > MaxRulesBytes {
		return rules, table.Errorf(BadRules, "%s is larger than %d KiB, which is the limit", c.Rules(), MaxRulesBytes>>10)
	}
	text, err := io.ReadAll(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return rules, err
	}
	if rules.rules, err = parseRules(text, c.Layout); err != nil {
		return Rules{layout: c.Layout}, table.Errorf(BadRules, "%s %v; uploads wait until it is fixed", c.Rules(), err)
	}
	return rules, nil
}

func parseRules(text []byte, l Layout) ([]Rule, error) {
	for i, line := range bytes.Split(text, []byte("\n")) {
		if !utf8.Valid(line) {
			return nil, fmt.Errorf("line %d: this is not UTF-8; save the file in that encoding", i+1)
		}
	}
	file, err := parser.ParseBytes(text, 0)
	if err != nil {
		return nil, located(err, nil)
	}
	var rules []Rule
	for _, document := range file.Docs {
		if document.Body == nil {
			continue
		}
		var top struct {
			Rules []ast.Node `yaml:"rules"`
		}
		decoder := yaml.NewDecoder(bytes.NewReader(nil), yaml.Strict())
		if err := decoder.DecodeFromNode(document.Body, &top); err != nil {
			return nil, fmt.Errorf("%w (the file is `rules:` and a list under it)", located(err, document.Body))
		}
		for _, node := range top.Rules {
			rule, err := parseRule(decoder, node, l)
			if err != nil {
				return nil, located(err, node)
			}
			rules = append(rules, rule)
		}
	}
	return rules, nil
}

func parseRule(decoder *yaml.Decoder, node ast.Node, l Layout) (rule Rule, err error) {
	if node == nil {
		return rule, errors.New("a rule is empty")
	}
	takeLiterally(node)
	if err := decoder.DecodeFromNode(node, &rule); err != nil {
		return rule, err
	}
	return rule, rule.check(l)
}

// takeLiterally reads values as people mean them, where YAML would not: yes and no are booleans,
// a list of one needs no brackets, and NULL or 007 in a list are words.
func takeLiterally(rule ast.Node) {
	word := func(n ast.Node) ast.Node {
		if _, isScalar := n.(ast.ScalarNode); isScalar && n.Type() != ast.StringType && n.Type() != ast.LiteralType {
			return ast.String(n.GetToken())
		}
		return n
	}
	mapping, isMapping := rule.(*ast.MappingNode)
	if !isMapping {
		return
	}
	for _, pair := range mapping.Values {
		value := pair.Value.GetToken()
		_, isScalar := pair.Value.(ast.ScalarNode)
		switch pair.Key.GetToken().Value {
		case "active", "header", "allText":
			if truth, ok := table.ParseBool([]byte(value.Value)); ok && isScalar {
				pair.Value = &ast.BoolNode{BaseNode: &ast.BaseNode{}, Token: value, Value: truth}
			}
		case "nulls", "allow":
			if isScalar && value.Type != token.ImplicitNullType {
				pair.Value = &ast.SequenceNode{BaseNode: &ast.BaseNode{}, Start: value, Values: []ast.Node{pair.Value}}
			}
			if list, isList := pair.Value.(*ast.SequenceNode); isList {
				for i, item := range list.Values {
					list.Values[i] = word(item)
				}
			}
		}
	}
}

// located starts an error with its line, or with that of the node in which it was found.
func located(err error, within ast.Node) error {
	if e, ok := errors.AsType[yaml.Error](err); ok && e.GetToken() != nil {
		return fmt.Errorf("line %d: %s", e.GetToken().Position.Line, e.GetMessage())
	}
	if within == nil {
		return fmt.Errorf("is not understood: %w", err)
	}
	at := within.GetToken()
	if mapping, ok := within.(*ast.MappingNode); ok {
		for _, pair := range mapping.Values {
			if key := pair.Key.GetToken(); bytes.HasPrefix([]byte(err.Error()), []byte(key.Value+":")) {
				at = key
			}
		}
	}
	return fmt.Errorf("line %d: %w", at.Position.Line, err)
}

package ops

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"sluice/handler/internal/delimited"
	"sluice/handler/internal/table"
)

// TextOutput holds the options of the operations that write delimited text.
type TextOutput struct {
	TargetDelimiter string `json:"targetDelimiter,omitempty" help:"text between the fields that are written (default: a tab for split, | for PolyBase, else a comma)"`
	TargetHeader    *bool  `json:"targetHeader,omitempty" help:"whether to write a header (default: if the source has one)"`
}

func (t TextOutput) style(o table.Options, usualDelimiter string) (delimited.Style, error) {
	style := delimited.Style{
		Delimiter: cmp.Or(table.Delimiter(t.TargetDelimiter), usualDelimiter), KeepBreaks: o.Newlines == table.KeepNewlines,
		BreakText: o.BreakText(), Nulls: o.Nulls,
	}
	if strings.ContainsAny(style.Delimiter, "\"\r\n") {
		return style, table.Errorf(table.BadRequest, "targetDelimiter: %s cannot hold a line break or a double quote", table.Quote(style.Delimiter))
	}
	if strings.ContainsFunc(style.Delimiter, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }) && utf8.RuneCountInString(style.Delimiter) > 1 {
		return style, table.Errorf(table.BadRequest, "targetDelimiter: %s would be written letter for letter; give the character itself, such as | or tab",
			table.Quote(style.Delimiter))
	}
	return style, nil
}

// option is one that a request may have set.
type option struct {
	name  string
	isSet bool
}

// refuseOptions names the first option that is set, and why it cannot be.
func refuseOptions(why string, options ...option) error {
	if i := slices.IndexFunc(options, func(o option) bool { return o.isSet }); i >= 0 {
		return table.Errorf(table.BadRequest, "the %s option %s", options[i].name, why)
	}
	return nil
}

// valueOptions say what values mean, which matters to no one who copies them.
func valueOptions(o table.Options) []option {
	return []option{{"nulls", len(o.Nulls) > 0}, {"types", len(o.Types) > 0}, {"dateOrder", o.DateOrder != ""}, {"decimalSeparator", o.DecimalSeparator != ""}}
}

// textPlan is how a source becomes delimited text.
type textPlan struct {
	fields    table.Plan // each Source is the header to write
	hasHeader bool
	doubts    []table.Warning // about columns that look like dates
}

// planText starts an input at its first row. It reads it through beforehand if only that can tell which
// columns hold dates, or whether the last ones are more than trailing delimiters.
func (in *input) planText(ctx context.Context, o table.Options, t TextOutput, findDates bool, rejectsPath string) (_ *rows, plan textPlan, _ error) {
	r, err := in.readStrictly(ctx, o, rejectsPath)
	if err != nil {
		return nil, plan, err
	}
	survey := table.NewSurvey(r.Columns(), o)
	if slices.ContainsFunc(r.Columns(), func(c table.Column) bool { return c.Padding || findDates && !c.Exact }) {
		survey, err = surveyWhole(ctx, r, o)
		if r.abortRejects(); err != nil {
			return nil, plan, err
		}
		if r, err = in.read(ctx, o, rejectsPath); err != nil {
			return nil, plan, err
		}
	}
	verdicts, err := survey.Settle(table.Habits{})
	if err != nil {
		r.discard()
		return nil, plan, err
	}
	plan.fields, plan.doubts = table.PlanOf(verdicts)
	plan.doubts = slices.DeleteFunc(plan.doubts, func(w table.Warning) bool {
		return !findDates || !slices.Contains([]table.Code{"ambiguous-dates", "short-years", "stays-text"}, w.Code)
	})

	original := r.Source.Columns()
	isNamed := hasHeader(original)
	for i, f := range plan.fields {
		if !isNamed || f.Name != original[f.From].Name {
			plan.fields[i].Source = f.Name
		}
	}
	if plan.hasHeader = isNamed || len(o.Rename) > 0; t.TargetHeader != nil {
		plan.hasHeader = *t.TargetHeader
	}
	return r, plan, nil
}

func hasHeader(columns []table.Column) bool {
	return slices.ContainsFunc(columns, func(c table.Column) bool { return c.Source != "" })
}

// start gives an encoder, and the line with which each file begins, if any.
func (p textPlan) start(style delimited.Style) (e *delimited.Encoder, header []byte, err error) {
	if e = delimited.NewEncoder(p.fields, style); p.hasHeader {
		header, err = e.AppendHeader(nil)
	}
	return e, header, err
}

func changeWarnings(changes []delimited.Changes) (warnings []table.Warning) {
	for _, c := range changes {
		warnings = append(warnings, c.Warnings()...)
	}
	return warnings
}

// warningsAbout puts a source's name in front of its warnings.
func warningsAbout(name string, warnings []table.Warning) []table.Warning {
	named := make([]table.Warning, len(warnings))
	for i, w := range warnings {
		named[i] = table.Warnf(w.Code, "%s: %s", name, w.Message)
	}
	return named
}

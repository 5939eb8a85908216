package secrets

import (
	"encoding/base64"
	"errors"
	"strconv"
	"strings"
	"unicode"

	"github.com/graft-fleet/graft/internal/controller"
	"github.com/graft-fleet/graft/pkg/apply"
)

const (
	// shortestPiece is the least of a longer value that is recognized.
	shortestPiece = 6
	// shortestAnywhere is the length below which a value is found in any text, and so counts only as a word.
	shortestAnywhere = 4
)

// withoutValues masks the values that a refusal quotes, whole or in part, as that of an admission policy may.
func withoutValues(err error, data ...map[string][]byte) error {
	if controller.IsStale(err) || errors.As(err, new(*apply.FightError)) {
		return err
	}
	m := newMask(err.Error())
	for _, each := range data {
		for _, value := range each {
			quoted := strconv.Quote(string(value))
			for _, form := range []string{string(value), base64.StdEncoding.EncodeToString(value), quoted[1 : len(quoted)-1]} {
				m.hide(form)
			}
		}
	}
	if text := m.String(); text != m.text {
		return errors.New(text)
	}
	return err
}

type mask struct {
	text   string
	hidden []bool
	// pieces has the places of each part of the text that is shortestPiece long.
	pieces map[string][]int
}

func newMask(text string) *mask {
	m := &mask{text: text, hidden: make([]bool, len(text)), pieces: map[string][]int{}}
	for at := range len(text) - shortestPiece + 1 {
		piece := text[at : at+shortestPiece]
		m.pieces[piece] = append(m.pieces[piece], at)
	}
	return m
}

func (m *mask) hide(value string) {
	for start := range len(value) - shortestPiece + 1 {
		piece := value[start : start+shortestPiece]
		for _, at := range m.pieces[piece] {
			m.cover(at, shortestPiece)
		}
		delete(m.pieces, piece)
	}
	for at := 0; len(value) < shortestPiece && at < len(m.text); at++ {
		if strings.HasPrefix(m.text[at:], value) && (len(value) >= shortestAnywhere || (!m.inWord(at-1) && !m.inWord(at+len(value)))) {
			m.cover(at, len(value))
		}
	}
}

func (m *mask) inWord(at int) bool {
	return at >= 0 && at < len(m.text) && unicode.In(rune(m.text[at]), unicode.Letter, unicode.Digit)
}

func (m *mask) cover(at, length int) {
	for i := range length {
		m.hidden[at+i] = true
	}
}

func (m *mask) String() string {
	var out strings.Builder
	for at, hidden := range m.hidden {
		if !hidden {
			out.WriteByte(m.text[at])
		} else if at == 0 || !m.hidden[at-1] {
			out.WriteString(apply.Masked)
		}
	}
	return strings.ToValidUTF8(out.String(), "")
}

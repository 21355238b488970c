package rawjson

import (
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// IsString reports whether a value's text is a string.
func IsString(value string) bool {
	return len(value) >= 2 && value[0] == '"' && value[len(value)-1] == '"'
}

// Inner returns a string value without its quotes, still escaped, and "" for any other value.
func Inner(value string) string {
	if !IsString(value) {
		return ""
	}
	return value[1 : len(value)-1]
}

// Text returns a string value's text, and any other value as it is written. The result may be a part of value.
func Text(value string) string {
	if !IsString(value) {
		return value
	}
	inner := Inner(value)
	if !strings.Contains(inner, `\`) {
		return inner
	}
	return string(AppendUnescaped(make([]byte, 0, len(inner)), inner))
}

// AppendUnescaped appends the text that the inside of a string stands for.
func AppendUnescaped(dst []byte, s string) []byte {
	for {
		i := strings.IndexByte(s, '\\')
		if i < 0 || i == len(s)-1 {
			return append(dst, s...)
		}
		dst, s = append(dst, s[:i]...), s[i:]
		r, ok := codeUnit(s)
		if !ok {
			dst, s = append(dst, unescaped(s[1])), s[2:]
			continue
		}
		s = s[codeUnitLen:]
		if utf16.IsSurrogate(r) {
			low, _ := codeUnit(s)
			r = utf16.DecodeRune(r, low)
			if r != utf8.RuneError {
				s = s[codeUnitLen:]
			}
		}
		dst = utf8.AppendRune(dst, r)
	}
}

// Size returns a value's length with each \u escape counted as its character, since some writers escape all but ASCII.
func Size(value string) int {
	size := len(value)
	for {
		at := 0
		if !strings.HasPrefix(value, `\u`) {
			at = strings.Index(value, `\u`)
		}
		if at < 0 {
			return size
		}
		r, ok := codeUnit(value[at:])
		// After a backslash it is nearly always text: JSON within a string.
		if !ok || strings.HasSuffix(value[:at], `\`) {
			value = value[at+len(`\u`):]
			continue
		}
		value = value[at+codeUnitLen:]
		if utf16.IsSurrogate(r) {
			size -= codeUnitLen - utf8.UTFMax/2
		} else {
			size -= codeUnitLen - utf8.RuneLen(r)
		}
	}
}

const codeUnitLen = len(`\u0000`)

func codeUnit(s string) (rune, bool) {
	if len(s) < codeUnitLen || s[:2] != `\u` {
		return 0, false
	}
	r := rune(hexDigits[s[2]])<<12 | rune(hexDigits[s[3]])<<8 | rune(hexDigits[s[4]])<<4 | rune(hexDigits[s[5]])
	return r, r >= 0
}

// hexDigits has each digit's value, and -1 for any other byte.
var hexDigits = func() (values [256]int8) {
	for c := range values {
		values[c] = int8(max(strings.IndexRune("0123456789abcdef", rune(c)), strings.IndexRune("0123456789ABCDEF", rune(c))))
	}
	return values
}()

func unescaped(c byte) byte {
	switch c {
	case 'n':
		return '\n'
	case 't':
		return '\t'
	case 'r':
		return '\r'
	case 'b':
		return '\b'
	case 'f':
		return '\f'
	}
	return c
}

// AppendQuoted appends s as a JSON string.
func AppendQuoted(dst []byte, s string) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	start := 0
	for i := range len(s) {
		c := s[i]
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		dst = append(dst, s[start:i]...)
		start = i + 1
		if c < ' ' {
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&0xf])
		} else {
			dst = append(dst, '\\', c)
		}
	}
	return append(append(dst, s[start:]...), '"')
}

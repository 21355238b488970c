package runguardvalkeyextension

import (
	"context"
	"strconv"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/otel-runguard/runguard/internal/store"
)

const (
	// newsKey is a stream, which unlike a channel shows when a reader has missed something.
	newsKey, newsField = "news", "m"
	newsKept           = "4096"
	newsPerRead        = 1000
	newsLifetime       = time.Hour
	// watchKey is a sorted set of sessions, by the time in milliseconds at which each leaves it.
	// Each other kind of subject has a set of its own beneath.
	watchKey = "watched"
)

// server implements store.Server. No command has more than one key, so all work in cluster mode.
type server struct {
	connection
	prefix string
}

// milliseconds rounds up, since an expiry of zero deletes.
func milliseconds(d time.Duration) int64 { return d.Milliseconds() + 1 }

func (s *server) Exchange(ctx context.Context, records []store.Exchange) {
	ends := make([]int, len(records))
	results, err := s.do(ctx, func(b valkey.Builder) (commands valkey.Commands) {
		for i, record := range records {
			key := s.prefix + record.Name
			for field, value := range record.Set {
				commands = append(commands, b.Hset().Key(key).FieldValue().FieldValue(field, valkey.BinaryString(value)).Build())
			}
			for field, value := range record.Restore {
				commands = append(commands, b.Hsetnx().Key(key).Field(field).Value(valkey.BinaryString(value)).Build())
			}
			if record.Lifetime > 0 {
				commands = append(commands, b.Pexpire().Key(key).Milliseconds(milliseconds(record.Lifetime)).Build())
			}
			commands = append(commands, b.Hgetall().Key(key).Build())
			ends[i] = len(commands)
		}
		return commands
	})
	start := 0
	for i := range records {
		if record := &records[i]; results == nil {
			record.Err = err
		} else if record.Err = firstError(results[start:ends[i]]); record.Err == nil {
			record.Fields, record.Err = fieldsOf(results[ends[i]-1])
		}
		start = ends[i]
	}
}

func fieldsOf(result valkey.ValkeyResult) (map[string][]byte, error) {
	texts, err := result.AsStrMap()
	fields := make(map[string][]byte, len(texts))
	for field, value := range texts {
		fields[field] = []byte(value)
	}
	return fields, err
}

func (s *server) Remove(ctx context.Context, fields map[string][]string) error {
	_, err := s.do(ctx, func(b valkey.Builder) (commands valkey.Commands) {
		for name, obsolete := range fields {
			commands = append(commands, b.Hdel().Key(s.prefix+name).Field(obsolete...).Build())
		}
		return commands
	})
	return err
}

func (s *server) Announce(ctx context.Context, message []byte, watch map[store.Subject]time.Duration) (string, error) {
	// A collector that joins between the two finds a subject in one or the other.
	byKind := map[string]map[uint64]time.Duration{}
	for subject, lifetime := range watch {
		if byKind[subject.Kind] == nil {
			byKind[subject.Kind] = map[uint64]time.Duration{}
		}
		byKind[subject.Kind][subject.Hash] = lifetime
	}
	for kind, hashes := range byKind {
		if err := s.watch(ctx, kind, hashes); err != nil {
			return "", err
		}
	}
	key := s.prefix + newsKey
	results, err := s.do(ctx, func(b valkey.Builder) valkey.Commands {
		return valkey.Commands{
			b.Xadd().Key(key).Maxlen().Almost().Threshold(newsKept).Id("*").FieldValue().FieldValue(newsField, valkey.BinaryString(message)).Build(),
			b.Pexpire().Key(key).Milliseconds(milliseconds(newsLifetime)).Build(),
		}
	})
	if err != nil {
		return "", err
	}
	return results[0].ToString()
}

func (s *server) watchList(kind string) (key string, most int64) {
	key = s.prefix + watchKey
	if kind != store.SessionKind {
		key += "/" + kind
	}
	return key, store.MostWatched[kind]
}

func (s *server) watch(ctx context.Context, kind string, hashes map[uint64]time.Duration) error {
	key, most := s.watchList(kind)
	now := time.Now().UnixMilli()
	results, err := s.do(ctx, func(b valkey.Builder) valkey.Commands {
		add := b.Zadd().Key(key).ScoreMember()
		for hash, lifetime := range hashes {
			add = add.ScoreMember(float64(now+milliseconds(lifetime)), strconv.FormatUint(hash, 16))
		}
		return valkey.Commands{
			add.Build(),
			b.Zremrangebyscore().Key(key).Min("-inf").Max(strconv.FormatInt(now, 10)).Build(),
			b.Zremrangebyrank().Key(key).Start(0).Stop(-most - 1).Build(),
			b.Zrange().Key(key).Min("-1").Max("-1").Withscores().Build(),
		}
	})
	if err != nil {
		return err
	}
	last, err := results[len(results)-1].AsZScores()
	if len(last) == 0 {
		return err
	}
	_, err = s.do(ctx, func(b valkey.Builder) valkey.Commands {
		return valkey.Commands{b.Pexpire().Key(key).Milliseconds(int64(last[0].Score) - now).Build()}
	})
	return err
}

func (s *server) Watched(ctx context.Context, kind string) (hashes []uint64, err error) {
	key, _ := s.watchList(kind)
	results, err := s.do(ctx, func(b valkey.Builder) valkey.Commands {
		return valkey.Commands{b.Zrangebyscore().Key(key).Min(strconv.FormatInt(time.Now().UnixMilli(), 10)).Max("+inf").Build()}
	})
	if err != nil {
		return nil, err
	}
	members, err := results[0].AsStrSlice()
	for _, member := range members {
		if hash, err := strconv.ParseUint(member, 16, 64); err == nil {
			hashes = append(hashes, hash)
		}
	}
	return hashes, err
}

// News reads from the last message itself, whose absence shows a gap.
func (s *server) News(ctx context.Context, after string) (messages [][]byte, position string, err error) {
	results, err := s.do(ctx, func(b valkey.Builder) valkey.Commands {
		return valkey.Commands{b.Xrange().Key(s.prefix + newsKey).Start(after).End("+").Count(newsPerRead).Build()}
	})
	if err != nil {
		return nil, "", err
	}
	entries, err := results[0].AsXRange()
	if err != nil {
		return nil, "", err
	}
	if len(entries) == 0 || entries[0].ID != after {
		return nil, "", store.ErrMissedNews
	}
	for _, entry := range entries[1:] {
		messages = append(messages, []byte(entry.FieldValues[newsField]))
	}
	return messages, entries[len(entries)-1].ID, nil
}

func (s *server) Claim(ctx context.Context, owner string, claims []store.Claim) ([]bool, error) {
	results, err := s.do(ctx, func(b valkey.Builder) (commands valkey.Commands) {
		for _, claim := range claims {
			key := s.prefix + claim.Name
			commands = append(commands, b.Set().Key(key).Value(owner).Nx().PxMilliseconds(milliseconds(claim.Lifetime)).Build(), b.Get().Key(key).Build())
		}
		return commands
	})
	if err != nil {
		return nil, err
	}
	won := make([]bool, len(claims))
	for i := range won {
		first, err := results[2*i+1].ToString()
		won[i] = first == owner || err != nil
	}
	return won, nil
}

// Package lockout decides which passwords may go to Keystone. It does no I/O:
// everything is a function of a Record and the time. docs/guard.md defines its words.
//
// # Invariant
//
// With T the threshold, for every account:
//
//	Keystone's count  <=  the attempts on record  <=  T-1
//
// Only a release that a person has confirmed may go past it.
//
// # Argument
//
// The right half: only Begin adds an attempt, and it says Send only while fewer
// than T-1 are on record, ended or in flight, for all the spellings that may be
// that account, at all the URLs that may be that Keystone. Of two attempts that
// are stored at two URLs at once, the later finds the earlier and is taken back.
// If T is lowered, the attempts stay, and none is added until they are below it.
//
// The left half: Keystone's count rises only when it checks a password, and each
// check has an attempt of its own, stored before it is sent. An attempt stops
// counting in two ways alone.
//
//  1. Its answer shows that it added nothing (Judge). Any other answer, silence,
//     and the death of its sender leave it on record.
//  2. Keystone zeroed the count after it was checked. That is certain only of an
//     attempt that had ended before the success was sent. A lost one may still be
//     on its way, so it ends for this purpose only LateTime after the loss.
//
// The operator can vouch for more, with lockout.forget_after or release --reset.
//
// # The caller's part
//
// Fill in Record.Elsewhere, call Begin, and store the record. On Send, read
// Elsewhere again and, unless it is Overtaken, send the password once. Set
// Try.Offline if any record could not be read.
package lockout

package jobs

// A Codec transforms payloads on their way to Redis and back, for example to encrypt or compress
// them. See [Config.Codec]. Keys, headers and errors do not pass through it.
//
// Its methods are called concurrently, sometimes with empty input, and must not change the bytes
// that they are given.
type Codec interface {
	// Encode returns the bytes to store. An error fails the call that is scheduling the job or, for
	// [Job.Again], fails the attempt.
	Encode(plain []byte) ([]byte, error)
	// Decode reverses Encode. An error puts the job off, as when its arguments do not decode (see
	// [Kind.Handle]).
	//
	// dueq does not record which payloads were encoded, so Decode also receives payloads that were
	// stored without a codec: before you set one, or by the dueq command. To run such jobs, have
	// Encode add a prefix, and have Decode return a payload without the prefix unchanged.
	Decode(stored []byte) ([]byte, error)
}

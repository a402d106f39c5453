package jobs

// A Codec changes payloads on their way to Redis and back, as to encrypt or
// compress them. See [Config.Codec]. Keys, headers and errors do not pass it.
//
// Its methods are called concurrently, also with no bytes, and must not change the bytes that they are given.
type Codec interface {
	// Encode returns what to store. Its error fails the call that schedules or,
	// for [Job.Again], the attempt.
	Encode(plain []byte) ([]byte, error)
	// Decode undoes Encode. Its error puts the job off, as arguments that do not decode do.
	//
	// dueq does not record which payloads were encoded, so Decode is also given those
	// stored without a codec: earlier, or by the dueq command. To run such jobs,
	// have Encode add a prefix, and return what lacks it as it is.
	Decode(stored []byte) ([]byte, error)
}

/** What both ends of one subscription know. */
export interface Delivery {
  /** The subscriber. */
  readonly service: string;
  readonly route: string;
  readonly url: string;
  readonly username: string;
  readonly password: string;
}
